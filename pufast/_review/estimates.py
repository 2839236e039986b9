"""What a review's answers say so far: the count, the bound on it, and the model.

Each random round estimates the total without bias, given all that came before it, as
in Des Raj's estimator. A weighted mean of those estimates has the form of a single
audit's, with other expansions, so the audit's own count and model serve.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit
from scipy.stats import poisson

from pufast._audit.counts import (
    AuditSample,
    Rest,
    count_rest,
    match_total,
    modified_wilson_ends,
)
from pufast._audit.second_stage import with_audit
from pufast._counts import Counts, round_outwards
from pufast._data.data import Data
from pufast._estimators.audited import first_stage
from pufast._estimators.base import result_of
from pufast._inference.totals import shift_to_mean
from pufast._reports.table import Table, count_table
from pufast._result.result import Result
from pufast._review.learners import Learner, Lesson
from pufast._review.log import Log
from pufast._review.stopping import most_left
from pufast._types import Flags, Floats, Indices

_LEAST_HEAD = 10  # of an unfinished round; ranked work may answer a few by chance
_NO_ROUND = (
    "It is wide because no random round has been answered. The estimate is only the "
    "model's guess, and the upper end assumes that the ranking is no worse than "
    "chance. To measure what is hidden, check the rows that sample(n) draws."
)


@dataclass(frozen=True)
class Estimates:
    """It stands for the log as it is now, and computes each part when first asked."""

    data: Data
    log: Log
    learner: Learner

    @cached_property
    def checked(self) -> tuple[Indices, Flags]:
        """The rows whose class is known, rising, and their classes."""
        rows = np.sort(self.log.checked()[0])
        return rows, self.log.answer[rows] == 1

    @cached_property
    def found(self) -> float:
        rows, positive = self.checked
        weight = self.data.weight
        return float(positive.sum() if weight is None else weight[rows] @ positive)

    @cached_property
    def lesson(self) -> Lesson:
        """Rows that the caller chose may be all of one class, as negatives known from
        before are. They then say what that class looks like, but not how common it is.
        """
        (rows, positive), log = self.checked, self.log
        first, correction, z = lesson = self.learner.learn(rows, positive)
        chosen = (log.turn[rows] == 0) & (log.drawn_at[rows] == 0)
        if not (correction and len({*positive[chosen]}) == 1 and log.unanswered.any()):
            return lesson
        fair = self.learner.learn(rows[~chosen], positive[~chosen]).log_odds
        weight = self.data.counts[log.unanswered]
        mean = np.average(expit(fair[log.unanswered]), weights=weight)
        shift = shift_to_mean(z[log.unanswered], weight, mean) if mean else 0.0
        return Lesson(first, correction.shifted(shift), z + shift)

    @cached_property
    def probability(self) -> Floats:
        """Each row's chance of being a hidden positive, without its own answer."""
        probability = expit(self.lesson.log_odds)
        if correction := self.lesson.correction:
            probability[self.checked[0]] = expit(correction.held_out)
        return probability

    @cached_property
    def draws(self) -> list[tuple[int, Indices, Floats]]:
        """Of each round that can be used: its step, its rows, and their expansions.

        People check the easy rows first, so only the head of a round's random order
        is used until the rest have answers. Uncheckable rows are left out.
        """
        log, draws = self.log, []
        for step, rows, weight in log.rounds:
            head = rows[: log.count_head(rows)]
            used = np.flatnonzero(~np.isnan(log.answer[head]))
            if len(used) and len(head) >= min(len(rows), _LEAST_HEAD):
                scale = weight.sum() / weight[used].sum()
                draws.append((step, rows[used], scale * weight[used]))
        return draws

    @cached_property
    def sample(self) -> AuditSample:
        """The checked rows, as one group."""
        rows, positive = self.checked
        residual, group = positive - self.probability[rows], np.zeros_like(rows)
        weight = self.data.counts[rows]
        return AuditSample(positive, residual, self._expansions(), weight, group)

    def _expansions(self) -> Floats:
        """In a round, a row stands for itself if it was known before, for its stratum
        if it was drawn, and otherwise for nothing. This averages over the rounds."""
        log, checked = self.log, self.checked[0]
        if not self.draws:
            return np.ones(len(checked))
        # How many rounds each row could have been drawn in.
        first = np.where(log.drawn_at > 0, log.drawn_at, log.answered_at)
        first[first == 0] = log.steps
        chances = np.searchsorted([step for step, *_ in self.draws], first, "right")
        # A round weighs by its precision, so an early one says less than a later one.
        q, weight = self.probability, self.data.counts * log.eligible
        noise = np.bincount(chances, weight**2 * q * (1 - q), len(self.draws) + 1)
        noise = np.cumsum(noise[::-1])[-2::-1] * [e.mean() - 1 for *_, e in self.draws]
        precision = 1 / np.maximum(noise / (noise.max() or 1), 1e-12)
        shares = precision / precision.sum()
        expansion = np.maximum(1 - np.append(0, shares.cumsum()), 0)[chances[checked]]
        for share, (_, rows, own) in zip(shares, self.draws, strict=True):
            expansion[checked.searchsorted(rows)] += share * own
        return expansion

    def most_hidden(self, level: float, enough: float = math.inf) -> float:
        """The most that the stopping test allows the hidden positives to weigh.

        Once that is known to be above `enough`, a part of it may be left out.
        """
        log, rows = self.log, self.log.history()
        positive, in_turn = log.answer[rows] == 1, log.turn[rows] > 0
        left = int(np.count_nonzero(log.unanswered))
        most = self._heaviest(log.unanswered, most_left(positive, in_turn, left, level))
        if most > enough or not len(rows := log.uncheckable()):
            return most
        # Uncheckable rows are as likely positive as the checked ones, or as predicted.
        rate = (positive[in_turn].sum() + 1) / (in_turn.sum() + 1)
        expected = max(rate * len(rows), self.probability[rows].sum())
        count = min(int(poisson.ppf(level, expected)), len(rows))
        return most + self._heaviest(rows, count)

    def _heaviest(self, rows: Indices | Flags, count: int) -> float:
        if self.data.weight is None:
            return float(count)
        return float(np.sort(self.data.weight[rows])[::-1][:count].sum())

    def count(self, level: float, names: np.ndarray, group: Indices | None) -> Table:
        """The table of `Review.count`."""
        group = np.zeros(self.data.n_rows, np.intp) if group is None else group
        data, (rows, positive), q = self.data, self.checked, self.probability
        weight, n = data.counts, len(names)
        left = weight * ~data.labeled
        known = weight * data.labeled, left.copy()
        left[rows] = 0
        terms = *known, left, left * q, left**2
        sums = np.array([np.bincount(group, values, n) for values in terms])
        (labeled, unlabeled), rest = sums[:2], Rest(*sums[2:])
        if self.draws:
            sample = self.sample._replace(group=group[rows])
            hidden, ends, note = count_rest(
                sample, rest, level, names, modified_wilson_ends
            )
            ends = round_outwards(ends, rest.weight, rest.squared_weight)
            used, rounds = sum(len(own) for _, own, _ in self.draws), len(self.draws)
            basis = f"It rests on {used:,} rows that were drawn at random"
            basis += f", in {rounds:,} rounds" * (rounds > 1) + "." + note
        else:
            most = self.most_hidden(level)
            share = rest.expected / np.where(rest.weight > 0, rest.weight, 1)
            share = match_total(share, rest.weight, min(rest.expected.sum(), most))
            ends = np.array([np.zeros(n), np.minimum(rest.weight, most)])
            hidden, basis = np.minimum(rest.weight * share, most), _NO_ROUND
        basis += self._caveats()
        if not rest.weight.any():
            basis = "Every row has been checked."
        answers = weight[rows], weight[rows] * positive
        checked, found = np.array([np.bincount(group[rows], v, n) for v in answers])
        counts = Counts(labeled, unlabeled, hidden, ends, basis)
        how = result_of(self.lesson.first).sampling, level, data.weight is None
        return count_table(names, counts, *how, checked=checked, found=found)

    def total(self, level: float) -> Table:
        """`count`, for all rows as one group."""
        return self.count(level, self.data.group(None, None)[0], None)

    def _caveats(self) -> str:
        log, text = self.log, ""
        if uncheckable := len(log.uncheckable()):
            text += (
                f" It assumes that rows that could not be checked ({uncheckable:,}) "
                "are like those that could."
            )
        drawn = np.concatenate([np.empty(0, np.intp), *(r.rows for r in log.rounds)])
        if len(waiting := drawn[log.unanswered[drawn]]):
            text += (
                f" Drawn rows without an answer: {len(waiting):,}. A round counts only "
                f"as far as its first such row, so answer row {waiting[0]} next."
            )
        return text

    @cached_property
    def result(self) -> Result:
        """That of `Review.model`."""
        (first, correction, z), data = self.lesson, self.data
        if not correction:
            return first_stage(first)
        rows = data.labeled, data.counts, self.checked[0], self.sample
        return with_audit(first_stage(first), correction, z, *rows)

"""What a review's answers say so far: the count, the bound on it, and the model.

Each random round estimates the total without bias, given all that came before it, as
in Des Raj's estimator. A weighted mean of those estimates has the form of a single
audit's, with other expansions, so the audit's own count and model serve.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, ndtri
from scipy.stats import poisson

from pufast._audit.counts import (
    AuditSample,
    Rest,
    corrected,
    count_rest,
    match_total,
    modified_wilson_ends,
    with_checked,
    with_residuals,
)
from pufast._audit.second_stage import with_audit
from pufast._counts import Counts, round_outwards
from pufast._data.data import WHOLE, Data, Groups
from pufast._estimators.audited import first_stage
from pufast._estimators.base import result_of
from pufast._inference.checks import EXACT, Check
from pufast._inference.clusters import Clusters
from pufast._inference.sampling import Sampling
from pufast._inference.totals import shift_to_mean
from pufast._population import Values, for_population
from pufast._reports.table import Table, count_table
from pufast._result.result import Result
from pufast._review.learners import Learner, Lesson
from pufast._review.log import Log
from pufast._review.stopping import most_left
from pufast._types import Flags, Floats, Indices

_LEAST_HEAD = 10  # answers before an unfinished round counts; a few may come by chance
_NO_ROUND = (
    "It can be wide, because no random round has been answered. The estimate is only "
    "the model's guess, and the upper end assumes that the ranking is no worse than "
    "chance. To do without that assumption, check the rows that sample(n) draws."
)


@dataclass(frozen=True)
class Estimates:
    """The estimates from the log as it is now, each computed when first asked for."""

    data: Data
    log: Log
    learner: Learner
    check: Check
    clusters: Clusters | None

    @cached_property
    def checked(self) -> tuple[Indices, Flags]:
        """The rows whose class is known, rising, and their classes."""
        rows = np.sort(self.log.checked()[0])
        return rows, self.log.answer[rows] == 1

    @cached_property
    def answered(self) -> tuple[float, float]:
        """The weight of the checked rows, and of those whose answer is 1."""
        (rows, positive), given = self.checked, self.data.weight
        weight = np.ones(len(rows)) if given is None else given[rows]
        return float(weight.sum()), float(weight @ positive)

    @property
    def found(self) -> float:
        return float(self._rightly(*self.answered))

    def _rightly(self, checked: Any, answers: Any) -> Any:
        """How many of the answers that are 1 are right, by the check's rates."""
        if self.check.specificity == 1:
            return answers
        positives = self.check.positives(answers, checked)
        return np.clip(self.check.sensitivity * positives, 0, answers)

    @cached_property
    def lesson(self) -> Lesson:
        """The model fitted to the answers. Rows that the caller chose may be all of one
        class, as negatives known from before are. They then say what that class looks
        like, but not how common it is, so the other rows set the mean."""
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
        is used until the rest have answers. Uncheckable rows are left out, and the
        others stand for them, and for those of earlier steps.
        """
        log, draws = self.log, []
        unknown = log.taken_at()[log.uncheckable()]
        for step, rows, weight in log.rounds:
            head = rows[: log.count_head(rows)]
            used = np.flatnonzero(~np.isnan(log.answer[head]))
            if len(used) and len(head) >= min(len(rows), _LEAST_HEAD):
                earlier = np.count_nonzero(unknown < step)
                scale = (weight.sum() + earlier) / weight[used].sum()
                draws.append((step, rows[used], scale * weight[used]))
        return draws

    @property
    def n_random(self) -> int:
        """The number of answers that the count takes for random."""
        return sum(len(rows) for _, rows, _ in self.draws)

    @cached_property
    def sample(self) -> AuditSample:
        """The checked rows, as one group."""
        rows, positive = self.checked
        residual = positive - self.check.answers(self.probability[rows])
        weight, group = self.data.counts[rows], np.zeros_like(rows)
        return AuditSample(rows, positive, residual, self._expansions(), weight, group)

    def _expansions(self) -> Floats:
        """Each checked row's expansion, averaged over the rounds. In one round it is 1
        if the row was known before, its stratum's size if it was drawn, and else 0."""
        checked = self.checked[0]
        if not self.draws:
            return np.ones(len(checked))
        expansion = self._later_share(checked)
        for share, (_, rows, own) in zip(self._shares, self.draws, strict=True):
            expansion[checked.searchsorted(rows)] += share * own
        return expansion

    @cached_property
    def _chances(self) -> Indices:
        """How many rounds each row could have been drawn in."""
        first = self.log.taken_at()
        first[first == 0] = self.log.steps
        return np.searchsorted([step for step, *_ in self.draws], first, "right")

    @cached_property
    def _noise(self) -> Floats:
        """The variance of each row's weighted answer, by the model."""
        q = self.check.answers(self.probability)
        return (self.data.counts * self.log.eligible) ** 2 * q * (1 - q)

    @cached_property
    def _shares(self) -> Floats:
        """Each round's weight in the count, by its precision: early rounds get less."""
        chances, n = self._chances.copy(), len(self.draws)
        chances[self.log.uncheckable()] = n
        noise = np.cumsum(np.bincount(chances, self._noise, n + 1)[::-1])[-2::-1]
        noise *= [expansion.mean() - 1 for *_, expansion in self.draws]
        precision = 1 / np.maximum(noise / (noise.max() or 1), 1e-12)
        return precision / precision.sum()

    def _later_share(self, rows: Indices) -> Floats:
        """For each row, the sum of `_shares` of the rounds too late to draw it."""
        earlier = np.append(0, self._shares.cumsum())
        return np.maximum(1 - earlier, 0)[self._chances[rows]]

    def most_hidden(self, level: float, uncheckable: bool = True) -> float:
        """The most that the stopping test allows the hidden positives to weigh, with
        or without those among the `uncheckable` rows."""
        most = self._most_answers(level, uncheckable)
        if self.check == EXACT:
            return most
        log, answers = self.log, self.answered[1] + most
        rows = log.eligible if uncheckable else log.unanswered | ~np.isnan(log.answer)
        weight = self.data.counts[rows & log.eligible]
        total, check = weight.sum(), self.check
        noise = check.noise(check.positives(answers, total), total, weight @ weight)
        ends = check.correct(answers, np.full(2, answers), total, noise, level)[1]
        return max(ends[1] - self.found, 0.0)

    def _most_answers(self, level: float, uncheckable: bool = True) -> float:
        log, rows = self.log, self.log.history()
        positive, in_turn = log.answer[rows] == 1, log.turn[rows] > 0
        left = int(np.count_nonzero(log.unanswered))
        most = self._heaviest(log.unanswered, most_left(positive, in_turn, left, level))
        if not (uncheckable and len(rows := log.uncheckable())):
            return most
        # Uncheckable rows are as likely positive as the checked ones, or as predicted.
        rate = (positive[in_turn].sum() + 1) / (in_turn.sum() + 1)
        predicted = self.check.answers(self.probability[rows]).sum()
        expected = max(rate * len(rows), predicted)
        count = min(int(poisson.ppf(level, expected)), len(rows))
        return most + self._heaviest(rows, count)

    def _heaviest(self, rows: Indices | Flags, count: int) -> float:
        if self.data.weight is None:
            return float(count)
        return float(np.sort(self.data.weight[rows])[::-1][:count].sum())

    @property
    def sampling(self) -> Sampling:
        return result_of(self.lesson.first).sampling

    def count(
        self, level: float, by: Groups = WHOLE, population: bool = False
    ) -> Table:
        """The table of `Review.count`."""
        data, n = self.data, len(by.names)
        counts, sample = self.count_answers(level, by)
        counts = corrected(counts, self.check, level)
        if population:
            group = data.group_codes(by)
            values = Values(data.labeled, data.counts, group, self.probability)
            values = with_residuals(values, sample, counts, self.check)
            counts = for_population(counts, values, self.clusters, self.sampling, level)
        answers = sample.weight, sample.weight * sample.positive
        checked, found = np.array([np.bincount(sample.group, v, n) for v in answers])
        found = np.minimum(self._rightly(checked, found), counts.hidden)
        how = self.sampling, level, data.weight is None
        return count_table(by.names, counts, *how, checked=checked, found=found)

    def count_answers(
        self, level: float, by: Groups = WHOLE
    ) -> tuple[Counts, AuditSample]:
        """Count the unlabeled rows whose answer is 1, or would be if they were checked.
        Also returns the checked rows, in these groups."""
        data, group, n = self.data, self.data.group_codes(by), len(by.names)
        sample = self.sample._replace(group=group[self.sample.rows])
        left = sample.others(data.labeled, data.counts)
        terms = data.counts * data.labeled, left, left * self.probability, left**2
        sums = np.array([np.bincount(group, values, n) for values in terms])
        labeled, rest = sums[0], Rest(*sums[1:]).answered(self.check)
        if self.draws:
            hidden, ends, error, note = count_rest(
                sample, rest, level, by.names, modified_wilson_ends
            )
            # Later rows are surer, so their residuals understate the uncheckable ones'.
            lost = self.log.uncheckable()
            unseen = self._noise[lost] * (1 - (1 - self._later_share(lost)) ** 2)
            unseen = np.sqrt(np.bincount(group[lost], unseen, n))
            sides = np.hypot(ends - hidden, ndtri((1 + level) / 2) * unseen)
            ends = np.clip(hidden + [[-1], [1]] * sides, 0, rest.weight)
            error = np.hypot(error, unseen)
            ends = round_outwards(ends, rest.weight, rest.squared_weight)
            used, rounds = self.n_random, len(self.draws)
            basis = f"It rests on {used:,} rows that were drawn at random"
            basis += f", in {rounds:,} rounds" * (rounds > 1) + "." + note
        else:
            most, error = self._most_answers(level), np.where(rest.weight, np.nan, 0)
            share = rest.expected / np.where(rest.weight > 0, rest.weight, 1)
            share = match_total(share, rest.weight, min(rest.expected.sum(), most))
            ends = np.array([np.zeros(n), np.minimum(rest.weight, most)])
            hidden, basis = np.minimum(rest.weight * share, most), _NO_ROUND
        basis += self._caveats()
        if not rest.weight.any():
            basis = "Every row has been checked."
        basis += " The counts are weighted." * (data.weight is not None)
        counts = with_checked(labeled, rest, sample, hidden, ends, error, basis=basis)
        return counts, sample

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
        """The `Result` of `Review.model`: the first stage, audited by any answers."""
        (first, correction, z), data = self.lesson, self.data
        if not correction:
            return first_stage(first)
        rows = data.labeled, data.counts, self.sample, self.check, self.clusters
        return with_audit(first_stage(first), correction, z, *rows)

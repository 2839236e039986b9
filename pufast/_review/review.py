"""`Review`, which holds a log and a learner, and chooses that learner."""

import copy
from collections import deque
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from pufast._audit.answers import check_rates, read_answers, sure_positives
from pufast._audit.draw import draw_from
from pufast._columns.encoding import find_texts
from pufast._data.arguments import (
    check_count,
    check_flag,
    check_level,
    check_number,
    check_random_state,
    refuse_dask,
)
from pufast._data.data import ANYTHING, NUMBERS, TABLE, Data, read
from pufast._data.labels import as_array
from pufast._data.tables import are_documents
from pufast._docstrings import documented
from pufast._estimators.audited import AuditedClassifier, keep_audit
from pufast._estimators.logistic import PULogisticRegression
from pufast._estimators.smooth import PUSmoothClassifier
from pufast._inference.checks import Check
from pufast._plan import read_clusters
from pufast._review.batches import CODING, check_rows, doubt_blanks, doubt_order
from pufast._review.estimates import Estimates
from pufast._review.learners import Learner, StageLearner
from pufast._review.log import Log
from pufast._review.log_format import fingerprint, read_log, write_log
from pufast._review.margin import MarginLearner
from pufast._review.planning import checks_needed
from pufast._review.report import summarize_review
from pufast._rules import MAX_TABLE_COLUMNS
from pufast._types import Flags, Floats, Indices, Input
from pufast._warnings import warn

# The ranking is refitted when the positive or the negative answers have grown by this
# factor. A long review's refits then cost about as much as a hundred of its last one.
_GROWTH = 1.01
_ENOUGH_FOR_WORDS = 100  # with this many known positives, text can be one score
_ROUNDING = 1 + 1e-9
_MOST_OFFERS = 20  # lists from `next` that are remembered, for late answers


class Review:
    """Check rows, learn from the answers, and know when to stop.

    A review offers the likeliest unchecked rows, and learns from every answer. Random
    rounds measure how many positives are left. Rows are positions in X.

    Parameters
    ----------
    X : array, DataFrame, sparse matrix, or list of documents
        All the rows, in memory. The review keeps a copy.
    y : array-like of shape (n_samples,)
        The labels: two values, of which the higher marks the known positives. A single
        known positive is enough.
    estimator : pufast classifier, Pipeline or None, default=None
        As in `AuditedClassifier`: it is fitted to y, and the answers correct it. None
        chooses `PUSmoothClassifier` for a table, and for documents and wide data a
        linear classifier that is refitted to all the answers.
    sample_weight : array-like of shape (n_samples,) or None, default=None
        How many rows each row counts as, in counts and in recall. A row of weight 0 is
        never offered.
    log : table or None, default=None
        What `log` gave for the same X and y, to resume that review. It does not hold
        the other arguments, so give them again.
    random_state : int, Generator, RandomState or None, default=None
        For the random rounds, and for the order of rows whose scores are equal. None
        is a fixed seed.
    groups : array-like of shape (n_samples,) or None, default=None
        A survey's clusters, for `count` with `population=True`.
    strata : array-like of shape (n_samples,) or None, default=None
        The strata that the clusters were drawn from.
    sensitivity : float, default=1.0
        The chance that a check says 1 for a positive.
    specificity : float, default=1.0
        The chance that a check says 0 for a negative.

    Notes
    -----
    A pickle of a review holds its arguments, its log, and the rows that it has offered.
    Opening one fits the first stage again.

    Examples
    --------
    >>> from pufast import Review
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, y = make_pu_classification(1000, 3, random_state=0)
    >>> review = Review(X, s)
    >>> while not review.reached(0.9):
    ...     rows = review.next(20)
    ...     review.record(rows, y[rows])
    >>> bool(review.count()["found"][0] >= 0.9 * (y - s).sum())
    True
    """

    def __init__(
        self,
        X: Input,
        y: Input,
        estimator: Any = None,
        *,
        sample_weight: Input = None,
        log: Input = None,
        random_state: Any = None,
        groups: Input = None,
        strata: Input = None,
        sensitivity: float = 1.0,
        specificity: float = 1.0,
    ) -> None:
        self._check = check = check_rates(sensitivity, specificity)
        refuse_dask("X", X, "Review")
        rng = check_random_state(random_state)
        is_seed = random_state is None or isinstance(random_state, Integral)
        self._seed = int(random_state or 0) if is_seed else int(rng.integers(2**63))
        # A review outlasts the statement that made it, and its caller may edit X.
        data = read(X, y, copy.copy(sample_weight), "Review", ANYTHING)
        rows = data.X.copy() if sparse.issparse(X) else copy.copy(data.X)
        given = {"groups": groups, "strata": strata}
        self._clusters = read_clusters(data, given)
        design = {
            name: as_array(values).copy()
            for name, values in given.items()
            if values is not None
        }
        self._data = data = replace(data, X=rows, raw=rows, metadata=design)
        self._sure = sure_positives(data.labeled, check)
        self._estimator, self._fingerprint = estimator, fingerprint(data, check)
        self._log = Log(~data.labeled & data.has_weight())
        if log is not None:
            read_log(log, self._log, self._sure, self._fingerprint)
        self._learner = _choose_learner(estimator, data, check)
        self._ties = self._stream(0).random(data.n_rows)
        self._offers: deque[Indices] = deque(maxlen=_MOST_OFFERS)  # the latest first
        self._ranked: tuple[Indices, Flags, Floats] | None = None
        self._renew()

    def next(self, n: int) -> Indices:
        """The unchecked rows that are likeliest to be positive, best first.

        Until an answer is recorded, it gives the same rows again. Rows of equal score
        come in a random order.

        Parameters
        ----------
        n : int
            How many rows to offer.

        Returns
        -------
        rows : ndarray of ints
            Their positions in X. There are fewer than n if fewer are left.
        """
        self._offers.appendleft(self._top(check_count("n", n)))
        return self._offers[0].copy()

    def sample(self, n: int, by: Input = None) -> Indices:
        """Draw a random round of rows, by which `count` measures what is left.

        They are drawn as by `draw_audit`, from the rows that are neither checked nor
        drawn already. Record an answer for each of them, from the top. An unfinished
        round counts once its first 10 rows have answers, and only as far as its first
        unanswered row.

        Parameters
        ----------
        n : int
            How many rows to draw.
        by : name, list of names, array-like of shape (n_samples,) or None, default=None
            Groups, as in `count_hidden`. Each gets an equal share, as far as its rows
            go.

        Returns
        -------
        rows : ndarray of ints
            Their positions in X, in a random order. There are fewer than n if fewer are
            left.
        """
        log, frame = self._log, self._log.undrawn()
        if not (n := min(check_count("n", n), len(frame))):
            return frame
        rng = self._stream(len(log.rounds) + 1)
        group = self._data.group_codes(self._data.group(by, self._data.X))
        chances = self._estimates.probability, self._data.counts, group
        rows, weight = draw_from(frame, *chances, n, self._learner.features, rng)
        order = rng.permutation(n)
        log.add_round(rows[order], weight[order])
        self._renew()
        return rows[order]

    def record(self, rows: Input, answers: Input) -> None:
        """Take the answers for some rows, however those were chosen.

        Record earlier checks here too, the positives as well as the negatives, and
        leave y as it was before them.

        Parameters
        ----------
        rows : int, or array-like of ints
            Positions in X.
        answers : array-like with an entry for each of `rows`, matched by position
            1 for a positive, 0 for a negative, and a missing value for a row that
            could not be checked, which is not offered again. A later answer replaces
            an earlier one. If any entry is refused, nothing is recorded.
        """
        log, given, rows = self._log, rows, check_rows(rows, self._data.n_rows)
        values = read_answers("answers", answers, self._sure, rows, CODING)
        if self._is_stuck and not len(rows):  # or the caller's loop would never end
            raise ValueError(
                "No row is left to check, and rows that could not be checked, or wrong "
                "answers, keep the recall out of reach. End the loop when next gives "
                "no rows."
            )
        unasked = log.unanswered[rows] & (log.drawn_at[rows] == 0)
        for offer in self._offers:
            if unasked.any():
                unasked &= ~np.isin(rows, offer)
        doubt = doubt_blanks(log, rows, values, unasked)
        doubt = doubt or doubt_order(given, answers, rows, self._data.X)
        try:
            # A batch may have been offered before a restart. But negatives that open a
            # review may be what is left of the top, once its positives went into y.
            may_be_offered = unasked.any() and (log.turns or (values == 1).any())
            if may_be_offered and np.isin(top := self._top(len(rows)), rows).all():
                self._offers.appendleft(top)
        finally:  # an interrupted fit must not lose the answers
            log.add_answers(rows, values)
            log.take_turns(*self._offers)
            self._renew()
        waiting = [offer for offer in self._offers if log.unanswered[offer].any()]
        self._offers = deque(waiting, _MOST_OFFERS)
        if doubt:
            warn(doubt)

    @documented
    def count(
        self, by: Input = None, level: float = 0.95, *, population: bool = False
    ) -> dict[str, np.ndarray]:
        """Count the positives that have not been found yet, with an interval.

        After a random round, the interval holds whatever the model gets wrong, if any
        rows that could not be checked are like those that could. Before one, it runs
        from 0 to the most that the test of `reached` leaves plausible, and `std_error`
        is NaN.

        Parameters
        ----------
        by : name, list of names, array-like of shape (n_samples,) or None, default=None
            Groups, as in `count_hidden`.
        {level}
        population : bool, default=False
            Allow for the rows being a sample of a population, as in `count_hidden`.

        Returns
        -------
        table : dict of arrays
            The table of `count_hidden`, with two more columns: the unlabeled rows that
            were `checked`, and the positives `found` among them. `hidden` leaves those
            out, but includes the rows that could not be checked. If checks can be
            wrong, `found` estimates the answers that are rightly 1.
        """
        level, population = check_level(level), check_flag("population", population)
        groups = self._data.group(by, self._data.X)
        return self._estimates.count(level, groups, population)

    @documented
    def needed(
        self, margin: float, level: float = 0.95, *, population: bool = False
    ) -> int:
        """About how many more random checks bring the prevalence within a margin.

        Draw them with `sample`, less any drawn rows that await an answer. The figure
        is only a guess until a first round has answers, so begin with a hundred rows.

        Parameters
        ----------
        margin : float
            Half the width of the interval for the prevalence: 0.01 is one point.
        {level}
        population : bool, default=False
            Allow for the rows being a sample of a population, as in `count_hidden`.

        Returns
        -------
        n : int
            The size of one more round, drawn without `by`; 0 if the margin is met.

        Raises
        ------
        ValueError
            If no number of checks would do. It says what margin can be had.
        """
        margin, level = check_number("margin", margin, 0, 1, "()"), check_level(level)
        population = check_flag("population", population)
        return checks_needed(self._estimates, margin, level, population)

    def reached(self, recall: float, level: float = 0.95) -> bool:
        """Whether this share of the positives that were hidden has been found.

        It may be asked after every answer. The test is calibrated to be ever wrongly
        True with a chance of at most 1 - `level`. It assumes that the ranking is no
        worse than chance, and that rows which could not be checked are no likelier to
        be positive than those which could. Its evidence is the rows that were answered
        from the top of a list that `next` or `sample` gave.

        Parameters
        ----------
        recall : float in (0, 1]
            The share to be found. A positive that is answered 0 is not found, so this
            must be below any `sensitivity` under 1.
        level : float in (0, 1), default=0.95
            The confidence of the test.

        Returns
        -------
        reached : bool
            With exact checks, it is True once every row is checked. It can turn False
            again after a new positive.
        """
        recall, level = check_number("recall", recall, 0, 1), check_level(level)
        estimates, log = self._estimates, self._log
        if recall >= self._check.sensitivity < 1:
            raise ValueError(
                f"Checks with a sensitivity of {self._check.sensitivity:g} find only "
                "that share of the positives. Ask for a lower recall."
            )
        allowed = estimates.found * (1 / recall - 1) * _ROUNDING
        is_reached = estimates.most_hidden(level, uncheckable=False) <= allowed
        if is_reached and len(log.uncheckable()):  # only these need the model's fit
            is_reached = estimates.most_hidden(level) <= allowed
        if is_reached and estimates.draws:  # which can show that positives were buried
            is_reached = estimates.count(level)["low"][0] <= allowed
        self._is_stuck = not (is_reached or log.unanswered.any())
        if self._is_stuck and not len(log.uncheckable()):
            warn(
                "No row is left to check, but wrong answers may hide too many "
                f"positives for a recall of {recall:g}. Ask for less."
            )
        elif self._is_stuck:
            warn(
                f"No row is left to check, but the {len(log.uncheckable()):,} that "
                "could not be checked may hold too many positives for a recall of "
                f"{recall:g}. Check some of those, or ask for less."
            )
        return bool(is_reached)

    def log(self) -> dict[str, np.ndarray]:
        """A table with a line for every draw and every answer.

        Store it as `pandas.DataFrame(review.log()).to_csv(path, index=False)` does,
        and pass it back as `log` to resume the review.

        Returns
        -------
        log : dict of arrays
            The columns are `step`, `event`, `row`, `answer`, `round`, `weight`, `turn`
            and `fingerprint`. The manual's page on file formats defines them.
        """
        return write_log(self._log, self._fingerprint)

    @property
    def model(self) -> AuditedClassifier:
        """A classifier for new rows, fitted to the labels and to all answers so far.

        It is an `AuditedClassifier`. `save` takes it, unless `estimator` is one that
        needs pickle. For documents, its first stage is a `PULogisticRegression` whose c
        is only a guess.
        """
        first, result = self._estimates.lesson.first, self._estimates.result
        rates = self._check._asdict()
        model = AuditedClassifier(clone(self._learner.estimator), **rates)
        return keep_audit(model, copy.deepcopy(first), result)

    @documented
    def summary(self, level: float = 0.95) -> str:
        """The work so far, the positives found and left, and what those rest on.

        Parameters
        ----------
        {level}

        Returns
        -------
        summary : str
            Text to print. It includes the recall that the test of `reached` can vouch
            for.
        """
        return summarize_review(self._estimates, check_level(level))

    def __repr__(self) -> str:
        rows, positive = self._log.checked()
        counts = f"{len(rows):,} checked, {np.count_nonzero(positive):,} found"
        return f"<Review of {self._data.n_rows:,} rows: {counts}>"

    def __getstate__(self) -> dict[str, Any]:
        """The arguments that resume it, so that a pickle names no private class."""
        data = self._data
        return {
            "X": data.X,
            "y": _labels(data),
            "estimator": self._estimator,
            "sample_weight": data.weight,
            "log": dict(self.log()),
            "random_state": self._seed,
            **data.metadata,
            **self._check._asdict(),
            "offers": [*self._offers],
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        offers = state.pop("offers")
        Review.__init__(self, **state)
        self._offers.extend(offers)

    def _stream(self, number: int) -> np.random.Generator:
        """A generator apart from the seed's own, which may have simulated y."""
        return np.random.default_rng([self._seed, number, 1])

    def _renew(self) -> None:
        how = self._learner, self._check, self._clusters
        self._estimates = Estimates(self._data, self._log, *how)
        self._is_stuck = False

    def _top(self, n: int) -> Indices:
        rows = np.flatnonzero(self._log.unanswered)
        score = self._scores()[rows]
        if n < len(rows):
            best = np.flatnonzero(score >= np.partition(score, -n)[-n])
            rows, score = rows[best], score[best]
        return rows[np.lexsort((self._ties[rows], -score))[:n]]

    def _scores(self) -> Floats:
        """Each row's score, from the log alone, so a resumed review ranks the same."""
        rows, positive = self._log.checked()
        learnt = np.argsort(rows[: _last_refit(positive)])
        answers = rows[learnt], positive[learnt]
        if not (self._ranked and all(map(np.array_equal, answers, self._ranked))):
            self._ranked = *answers, self._learner.rank(*answers)
        return self._ranked[2]


def estimates_of(review: Any) -> Estimates:
    """A review's current `Estimates`, for `pufast.plot`."""
    if not isinstance(review, Review):
        raise TypeError(f"review must be a Review; got {type(review).__name__}.")
    return review._estimates


def _choose_learner(estimator: Any, data: Data, check: Check) -> Learner:
    y = _labels(data)
    if estimator is not None:
        return StageLearner(estimator, data, y, check)
    is_sparse = sparse.issparse(data.X)
    parameters = {"text_features": [0]} if are_documents(data.X) else {}
    form, name = NUMBERS if is_sparse else TABLE, PULogisticRegression.__name__
    table = read(data.X, y, data.weight, name, form, parameters)
    texts = 0 if is_sparse else len(find_texts(table))
    is_mostly_columns = 2 * texts < table.width
    has_few_known = np.count_nonzero(data.labeled) < _ENOUGH_FOR_WORDS
    needs_words = texts and (has_few_known or not is_mostly_columns)
    if needs_words or table.width > MAX_TABLE_COLUMNS:
        return MarginLearner(table, check)
    kind = PULogisticRegression if is_sparse else PUSmoothClassifier
    # The ranking must not depend on the scale of the weights.
    return StageLearner(kind(robust=bool(data.keywords)), data, y, check)


def _last_refit(positive: Flags) -> int:
    """How many answers there were when either kind had last grown by `_GROWTH`."""
    counts = np.cumsum([positive, ~positive], axis=1)
    growth = np.floor(np.log1p(counts) / np.log(_GROWTH)).sum(axis=0)
    return int(np.append(0, growth).argmax())


def _labels(data: Data) -> np.ndarray:
    return data.classes[data.labeled.astype(np.intp)]

"""The public functions that ask a fitted model about rows or coefficients."""

from typing import Any

import numpy as np
from scipy.special import expit

from pufast._audit.answers import EACH_ROW, read_column
from pufast._audit.counts import (
    count_audited,
    held_out_probability,
    with_answers,
    with_residuals,
)
from pufast._audit.draw import draw_rows, score_rows
from pufast._audit.new_rows import count_new_rows
from pufast._counts import count_modelled
from pufast._data.arguments import (
    check_count,
    check_flag,
    check_level,
    check_number,
    check_random_state,
)
from pufast._data.data import Data, Groups, read_again
from pufast._docstrings import documented
from pufast._estimators.base import check_model
from pufast._inference.clusters import Clusters
from pufast._plan import read_clusters
from pufast._population import Values, for_population
from pufast._reports.coefficients import coefficient_table
from pufast._reports.table import Table, count_table, precision_table
from pufast._result.result import Result
from pufast._types import Floats, Input
from pufast._warnings import warn

MILESTONES = 0.5, 0.8  # the recalls that the note of `gains` and its figure point out
_PU_MODEL = "predict_unlabeled_proba", "pufast classifier with a label frequency"


@documented
def count_hidden(
    model: object,
    X: Input,
    y: Input,
    *,
    by: Input = None,
    sample_weight: Input = None,
    level: float = 0.95,
    population: bool = False,
    groups: Input = None,
    strata: Input = None,
) -> dict[str, np.ndarray]:
    """Count the positives among the unlabeled rows, with an interval.

    Parameters
    ----------
    model : fitted classifier, or a Pipeline that ends in one
        With an `AuditedClassifier`, the count of the fitted rows, in the same order,
        rests on the audit's random draw. That of new rows assumes that unlabeled rows
        with the same features are as often positive as they were. With any other
        pufast model, it rests on that model's assumptions, which real labels often
        break.
    {X_and_y}
    by : name, list of names, array-like of shape (n_samples,) or None, default=None
        A column of X whose values are the groups, or several to cross. Or each row's
        group, matched by position, which need not be a feature. Ordered categories keep
        their order, and missing values form a last group.
    sample_weight : array-like of shape (n_samples,) or None, default=None
        How many rows each row counts as. The weights of `fit` are not remembered. If
        the model is `robust`, they are sampling weights, and the counts are totals in
        the population. Leaving them out then gives a warning, and 1 asks for a count of
        rows.
    {level}
    population : bool, default=False
        Give intervals for the population that the rows were drawn from, and not for
        these rows. Any weights are then sampling weights. The estimates stay the same.
    groups : array-like of shape (n_samples,) or None, default=None
        The survey's clusters, for `population=True`. Without them, the rows are
        independent. An audit remembers those of its own rows.
    strata : array-like of shape (n_samples,) or None, default=None
        The strata that the clusters were drawn from, likewise.

    Returns
    -------
    table : dict of arrays
        It prints as a table, and `pandas.DataFrame(table)` converts it. There is one
        row, or one for each sorted value of `by`; the groups add up to the total.

        - `group`: the value of `by`, a tuple of them for several columns, or "all".
        - `rows`, `labeled`: how many rows there are, and how many have a label.
        - `hidden`, `low`, `high`: the positives without a label, and the interval for
          that number. A group's ends are rounded outwards to whole rows. They are NaN
          if the model has no intervals.
        - `prevalence`: (labeled + hidden) / rows. After a case-control fit, the share
          of positives in the unlabeled rows, which are the population's sample.
        - `std_error`, `prevalence_low`, `prevalence_high`: the standard error of the
          prevalence, and its interval.

    Examples
    --------
    >>> from pufast import PULogisticRegression, count_hidden
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, y = make_pu_classification(5000, 3, random_state=0)
    >>> table = count_hidden(PULogisticRegression().fit(X, s), X, s, by=X[:, 0] > 0)
    >>> table["group"].tolist()
    [False, True]
    >>> bool(table["low"][1] < (y - s)[X[:, 0] > 0].sum() < table["high"][1])
    True
    """
    result, level = check_model(model, *_PU_MODEL), check_level(level)
    data = _read_weighted(result, X, y, sample_weight)
    population = check_flag("population", population)
    clusters = read_clusters(data, {"groups": groups, "strata": strata})
    if clusters and not population:
        raise ValueError("groups and strata are only for population=True. Set it.")
    by, audit, sample = data.group(by, X), result.audit, None
    if not audit:
        counts = count_modelled(result, data, level, by)
    elif found := count_audited(result, data, level, by):
        (counts, sample), clusters = found, clusters or audit.clusters
    else:
        counts = count_new_rows(result, data, level, by)
    if population:
        _check_clusters(result, clusters)
        labeled, weight, _, hidden = score_rows(result, data)
        values = Values(labeled, weight, data.group_codes(by), hidden)
        if audit and sample:
            values = with_residuals(values, sample, counts, audit.total.check)
        counts = for_population(counts, values, clusters, result.sampling, level)
    return count_table(by.names, counts, result.sampling, level, data.weight is None)


def _check_clusters(result: Result, clusters: Clusters | None) -> None:
    """A count must not lose the fit's clusters. Losing strata only widens it."""
    survey, kept = result.survey, result.audit.clusters if result.audit else None
    had = (survey and 0 < survey.clusters < survey.rows) or (kept and kept.joins_rows)
    if had and not (clusters and clusters.joins_rows):
        raise ValueError(
            "The model was fitted with groups, so population=True needs those of these "
            "rows. Pass them here, with any strata."
        )
    if clusters and clusters.joins_rows and not (had or result.audit):
        raise ValueError(
            "This model's own error does not allow for clusters. Fit it with "
            "robust=True and the groups, or audit it."
        )


@documented
def precision_recall(
    model: object,
    X: Input,
    y: Input,
    threshold: float = 0.5,
    *,
    scores: Input = None,
    sample_weight: Input = None,
    level: float = 0.95,
) -> dict[str, np.ndarray]:
    """The precision and the recall at a threshold, as an audit measures them.

    Parameters
    ----------
    model : AuditedClassifier, fitted with an audit
        For a `Review`, pass its `model`.
    {X_and_y}
    threshold : float, default=0.5
        Rows whose score is at least this are flagged.
    scores : array-like of shape (n_samples,) or None, default=None
        Each row's score or flag, from any classifier or rule that has not seen the
        audit's answers. None is the model's own probability of being positive, which
        for a checked row leaves out its own answer. Only that can be judged on new
        rows.
    sample_weight : array-like of shape (n_samples,) or None, default=None
        How many rows each row counts as.
    {level}

    Returns
    -------
    table : dict of arrays
        It has a line for all rows, and one for the unlabeled rows alone, which says how
        well hidden positives are found. After a case-control fit it has only the last.

        - `among`: "all" or "unlabeled".
        - `flagged`: how many of those rows are flagged.
        - `precision`, `precision_low`, `precision_high`: the share of positives among
          the flagged rows, and its interval. They are NaN if none is flagged.
        - `recall`, `recall_low`, `recall_high`: the share of positives that is flagged.

    Examples
    --------
    >>> import numpy as np
    >>> from pufast import AuditedClassifier, precision_recall
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, y = make_pu_classification(5000, 3, random_state=0)
    >>> truth = np.where(np.arange(5000) < 500, y, np.nan)
    >>> model = AuditedClassifier().fit(X, s, audit=truth)
    >>> table = precision_recall(model, X, s, 0.5)
    >>> precision = y[model.predict_proba(X)[:, 1] >= 0.5].mean()
    >>> bool(table["precision_low"][0] < precision < table["precision_high"][0])
    True
    """
    result, level = check_model(model, *_PU_MODEL), check_level(level)
    threshold = check_number("threshold", threshold, -np.inf, closed="[]")
    if not result.audit:
        raise ValueError(
            "precision_recall needs an AuditedClassifier that has had an audit. "
            "Without one, metrics.estimated_precision rests on assumptions instead."
        )
    data = _read_weighted(result, X, y, sample_weight)
    labeled, weight, z, probability = score_rows(result, data)
    own = expit(z) if scores is None else data.gather("scores", scores)
    if np.isnan(own := read_column("scores", own, data.n_rows)).any():
        raise ValueError(f"scores has missing values. {EACH_ROW}")
    is_flagged = own >= threshold
    flagged = float(weight @ (is_flagged & ~labeled))
    held_out = held_out_probability(result.audit, labeled, probability)
    if scores is None and held_out is not None:
        # An answer pulls its own row's score towards it, and would flatter the model.
        rows = result.audit.checked.rows
        negative = expit(-z[rows]) / np.maximum(1 - probability[rows], 1e-300)
        is_flagged[rows] = 1 - negative * (1 - held_out) >= threshold
    by = Groups(np.array([False, True]), data.split(is_flagged.astype(np.intp)))
    found = count_audited(result, data, level, by, borrows=False)
    if not found and scores is not None:
        raise ValueError(
            "Only the audited rows can judge other scores, and these are new rows. "
            "Pass the rows that the model was fitted to."
        )
    counts = found[0] if found else count_new_rows(result, data, level, by)
    return precision_table(counts, flagged, result.sampling, level)


def _read_weighted(result: Result, X: Input, y: Input, sample_weight: Input) -> Data:
    if sample_weight is None and result.survey and result.survey.weighted:
        warn(
            "The model was fitted with sampling weights, but none are given here, so "
            "these are counts of rows and not of the population. Pass the same "
            "sample_weight, or sample_weight=1 to count rows."
        )
    return read_again(X, y, sample_weight, result.classes)


@documented
def draw_audit(
    model: object,
    X: Input,
    y: Input,
    n: int,
    *,
    by: Input = None,
    sample_weight: Input = None,
    random_state: Any = None,
) -> Floats:
    """Draw n unlabeled rows at random, whose true class is then to be checked.

    More are drawn where the model is unsure, and where weights are large. Every
    unlabeled row has a chance, so the count holds even if the model is wrong. The
    drawn rows are also balanced, to resemble the others in their features.

    Parameters
    ----------
    model : fitted classifier, or a Pipeline that ends in one
        Any pufast classifier with a label frequency. An audited one draws by its
        corrected probabilities, from all the unlabeled rows, checked or not.
    {X_and_y}
    n : int
        How many rows to draw. It must be at least the number of groups.
    by : name, list of names, array-like of shape (n_samples,) or None, default=None
        Groups, as in `count_hidden`. Each gets an equal share of the draw, as far as
        its rows go. That narrows a small group's interval, and widens the total's.
    sample_weight : array-like of shape (n_samples,) or None, default=None
        The weights that the count will use. A row of weight 0 is never drawn.
    random_state : int, Generator, RandomState or None, default=None
        None is a fixed seed, so that running a script again draws the same rows.

    Returns
    -------
    audit_weight : ndarray of shape (n_samples,)
        The number of unlabeled rows of X that each drawn row stands for, which is 1 /
        its chance of being drawn; 0 for the other rows. `sample_weight` is not
        multiplied in. Keep it, and pass it to `AuditedClassifier.fit`.

    Examples
    --------
    >>> from pufast import PULogisticRegression, draw_audit
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, _ = make_pu_classification(5000, 3, random_state=0)
    >>> weight = draw_audit(PULogisticRegression().fit(X, s), X, s, 200)
    >>> int((weight > 0).sum()), bool(weight.sum() == (s == 0).sum())
    (200, True)
    """
    result = check_model(model, *_PU_MODEL)
    n, rng = check_count("n", n), check_random_state(random_state)
    data = read_again(X, y, sample_weight, result.classes)
    return draw_rows(result, data, n, data.group_codes(data.group(by, X)), rng)


@documented
def gains(
    model: object, X: Input, y: Input, *, sample_weight: Input = None
) -> dict[str, np.ndarray]:
    """Rank the unlabeled rows, and say how many hidden positives the first ones hold.

    The figures are expectations under the model's probabilities. Those can be far off
    on real labels, unless the model is an `AuditedClassifier`. On the rows that such a
    model was fitted to, a checked row counts as what it is, and `found` ends at the
    count of `count_hidden`.

    Parameters
    ----------
    model : fitted classifier, or a Pipeline that ends in one
        Any pufast classifier with a label frequency, audited or not.
    {X_and_y}
    sample_weight : array-like of shape (n_samples,) or None, default=None
        How many rows each row counts as, as in `count_hidden`.

    Returns
    -------
    table : dict of arrays
        It prints as a table, and has an entry for each unlabeled row, best first.

        - `row`: its position in X.
        - `probability`: its chance of being positive, as in `predict_unlabeled_proba`.
        - `found`: the positives expected in this row and those before it.
        - `precision`: `found` as a share of those rows.
        - `recall`: `found` as a share of all hidden positives; NaN if there are none.

    Examples
    --------
    >>> from pufast import PULogisticRegression, gains
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, y = make_pu_classification(5000, 3, random_state=0)
    >>> table = gains(PULogisticRegression().fit(X, s), X, s)
    >>> contact = table["row"][: table["recall"].searchsorted(0.8) + 1]
    >>> print(f"{y[contact].sum() / (y - s).sum():.1f}")
    0.8
    """
    result = check_model(model, *_PU_MODEL)
    data = _read_weighted(result, X, y, sample_weight)
    labeled, weight, score, probability = score_rows(result, data)
    if result.audit:
        probability = with_answers(result.audit, labeled, weight, probability)
    rows = np.flatnonzero(~labeled)
    # The score parts rows whose probabilities round to the same 0 or 1.
    rows = rows[np.lexsort((-score[rows], -probability[rows]))]
    found = np.cumsum((weight * probability)[rows])
    columns = {"row": rows, "probability": probability[rows], "found": found}
    with np.errstate(invalid="ignore"):
        precision, recall = found / np.cumsum(weight[rows]), found / found[-1:]
    columns |= {"precision": precision, "recall": recall}
    formats = dict.fromkeys(columns, ".3f") | {"row": "d", "found": ",.1f"}
    marks = milestones(recall).items()
    text = " and ".join(f"{share:.0%} in the first {n:,}" for share, n in marks)
    notes = [f"Of the hidden positives, expect {text}."] if text else []
    if not result.audit:
        notes.append("These figures rest on the model alone, without an audit.")
    return Table(columns, formats, " ".join(notes))


def milestones(recall: Floats) -> dict[float, int]:
    """How many rows it takes to reach each of `MILESTONES`."""
    if not (recall > 0).any():
        return {}
    return {share: int(recall.searchsorted(share)) + 1 for share in MILESTONES}


@documented
def coef_table(
    model: object, level: float = 0.95, *, labelling: bool = False
) -> dict[str, np.ndarray]:
    """Each feature's coefficient, with its interval, odds ratio and p-value.

    Parameters
    ----------
    model : fitted linear model, or a Pipeline that ends in one
        Of an `AuditedClassifier`, the first stage is shown.
    {level}
    labelling : bool, default=False
        Give the effects of the `label_features` on the chance of a label instead. A
        `PUSmoothClassifier` has those too.

    Returns
    -------
    table : dict of arrays
        It prints as a table, and `pandas.DataFrame(table)` converts it. There is a row
        for each feature, and none for the intercept. What a model cannot give is NaN.

        - `feature`: its name.
        - `coef`, `std_error`: the change in the log-odds of being positive for one
          unit of the feature, and its standard error.
        - `low`, `high`: the interval for `coef`. Take `exp` for that of the odds ratio.
        - `odds_ratio`: exp(`coef`).
        - `p_value`: two-sided, against a coefficient of 0. It is below 1 - `level` just
          when the interval leaves out 0.

    Examples
    --------
    >>> from pufast import PULogisticRegression, coef_table
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, _ = make_pu_classification(5000, 3, random_state=0)
    >>> table = coef_table(PULogisticRegression().fit(X, s))
    >>> table["feature"].tolist()
    ['x0', 'x1', 'x2']
    """
    if check_flag("labelling", labelling):
        result = check_model(model, "label_coef_", "model with label_features")
    else:
        result = check_model(model, "coef_", "linear model")
    return coefficient_table(result, check_level(level), labelling)

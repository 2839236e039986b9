"""How many positives are hidden, in all and by group."""

import numpy as np

from pufast._counts.audited import Audit, count_audited
from pufast._counts.modelled import count_modelled
from pufast._counts.rows import as_batches
from pufast._counts.totals import Counts
from pufast._inference.sampling.case_control import CaseControl
from pufast._reports.table import Table, count_format
from pufast._types import Data
from pufast._validation.batches import Batches
from pufast._validation.models import Steps, check_pu_model, split_steps
from pufast._validation.parameters import check_number


def count_hidden(
    model: object,
    X: Data,
    y: Data,
    *,
    by: Data = None,
    sample_weight: Data = None,
    level: float = 0.95,
) -> dict[str, np.ndarray]:
    """Count the positives among the unlabeled rows, with an interval.

    Parameters
    ----------
    model : fitted classifier, or a Pipeline that ends in one
        With an `AuditedClassifier`, the count rests on the audit's random draw, and X
        and y must be the rows that it was fitted to, in the same order. With any other
        pufast model, it rests on that model's assumptions, which real labels often
        break.
    X : array, DataFrame, sparse matrix or Dask collection
    y : array-like of shape (n_samples,)
        The observed labels, coded as in `fit`.
    by : array-like of shape (n_samples,) or None, default=None
        Each row's group, matched by position. It need not be a feature. Missing values
        form a last group.
    sample_weight : array-like of shape (n_samples,) or None, default=None
        How many rows each row counts as. The weights of `fit` are not remembered. If
        the model is `robust`, they are sampling weights, and the counts are totals in
        the population.
    level : float, default=0.95
        Of the interval.

    Returns
    -------
    table : dict of arrays
        It prints as a table, and `pandas.DataFrame(table)` converts it. There is one
        row, or one for each sorted value of `by`; the groups add up to the total.

        - `group`: the value of `by`, or "all".
        - `rows`, `labeled`: how many rows there are, and how many have a label.
        - `hidden`, `low`, `high`: the positives without a label, and the interval for
          that number. Its ends are NaN if the model has no intervals.
        - `prevalence`: (labeled + hidden) / rows. After a case-control fit, the share
          of positives in the unlabeled rows, which are the population's sample.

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
    steps = check_pu_model(model)
    level = check_number("level", level, 0, 1, "()")
    batches = as_batches(steps, X, y, sample_weight, by)
    labeled, unlabeled, hidden, (low, high), basis = count(steps, batches, level)
    if sample_weight is None:
        labeled, unlabeled = labeled.astype(np.int64), unlabeled.astype(np.int64)
    rows = labeled + unlabeled
    with np.errstate(invalid="ignore"):  # a group with no weight has no prevalence
        separate = isinstance(_first_stage(steps).final._sampling, CaseControl)
        prevalence = hidden / unlabeled if separate else (labeled + hidden) / rows
    columns = {"group": batches.groups, "rows": rows, "labeled": labeled}
    columns |= {"hidden": hidden, "low": low, "high": high, "prevalence": prevalence}
    formats = dict.fromkeys(["rows", "labeled"], count_format(rows))
    formats |= dict.fromkeys(
        ["hidden", "low", "high"], count_format(np.fmax(hidden, high))
    )
    note = f"low to high is a {100 * level:g}% interval for hidden. "
    return Table(columns, formats | {"prevalence": ".4f"}, note + basis)


def count(steps: Steps, batches: Batches, level: float) -> Counts:
    if audit := getattr(steps.final, "_audit", None):
        return count_audited(steps, Audit(**audit), batches, level)
    return count_modelled(_first_stage(steps), batches, level)


def _first_stage(steps: Steps) -> Steps:
    """The model inside an `AuditedClassifier`, or else the model itself."""
    if not hasattr(steps.final, "_audit"):
        return steps
    inner = split_steps(steps.final.estimator_)
    return Steps(steps.transformers + inner.transformers, inner.final)

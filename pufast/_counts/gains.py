"""What is gained by going down the ranking."""

import numpy as np

from pufast._counts.rows import as_batches, gather
from pufast._reports.table import Table
from pufast._types import Data, Floats
from pufast._validation.models import check_pu_model

MILESTONES = 0.5, 0.8  # the recalls that the table's note and the figure point out


def gains(model: object, X: Data, y: Data) -> dict[str, np.ndarray]:
    """Rank the unlabeled rows, and say how many hidden positives the first ones hold.

    The figures are expectations under the model's probabilities. Those can be far off
    on real labels, unless the model is an `AuditedClassifier`.

    Parameters
    ----------
    model : fitted pufast classifier, or a Pipeline that ends in one
    X : array, DataFrame, sparse matrix or Dask collection
    y : array-like of shape (n_samples,)
        The observed labels, coded as in `fit`.

    Returns
    -------
    table : dict of arrays
        It prints as a table, and has an entry for each unlabeled row, best first.

        - `row`: its position in X.
        - `probability`: its chance of being positive, from `predict_unlabeled_proba`.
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
    steps = check_pu_model(model)
    labeled, _, score, probability = gather(steps, as_batches(steps, X, y))
    rows = np.flatnonzero(~labeled)
    # The score parts rows whose probabilities round to the same 0 or 1.
    rows = rows[np.lexsort((-score[rows], -probability[rows]))]
    found = np.cumsum(probability[rows])
    with np.errstate(invalid="ignore"):
        recall = found / found[-1:]
    columns = {"row": rows, "probability": probability[rows], "found": found}
    columns |= {"precision": found / np.arange(1, len(rows) + 1), "recall": recall}
    formats = dict.fromkeys(columns, ".3f") | {"row": "d", "found": ",.1f"}
    reached = (
        f"{share:.0%} in the first {n:,}" for share, n in milestones(recall).items()
    )
    notes = (
        [f"Of the hidden positives, expect {text}."]
        if (text := " and ".join(reached))
        else []
    )
    if not getattr(steps.final, "_audit", None):
        notes.append("These figures rest on the model alone, without an audit.")
    return Table(columns, formats, " ".join(notes))


def milestones(recall: Floats) -> dict[float, int]:
    """How many rows it takes to reach each of `MILESTONES`."""
    if not (recall > 0).any():
        return {}
    return {share: int(recall.searchsorted(share)) + 1 for share in MILESTONES}

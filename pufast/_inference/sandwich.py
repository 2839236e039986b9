"""Intervals for sampling weights and clusters, from the spread of the rows' scores.

The likelihood says that the scores' covariance is the Hessian. Here it is measured
instead, with each cluster as one draw. A prior or penalty counts as further, exact
information, so that where the likelihood is right the intervals stay as they were.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pufast._design.block import Block
from pufast._design.labelling import label_predictor
from pufast._inference.node import Local
from pufast._inference.propensity import labelling_values
from pufast._inference.uncertainty import (
    Estimate,
    ScoreTest,
    Uncertainty,
    model_variances,
)
from pufast._theta import LINEAR, LOG_C
from pufast._types import Floats, Indices, Matrix


class Survey(NamedTuple):
    """What a robust fit keeps of its survey's design. Stored models hold these."""

    rows: int  # that have weight
    labeled: int
    clusters: int  # or 0
    weighted: bool
    design_effect: float = 1.0


class _Variation(NamedTuple):
    of_scores: Floats  # the covariance of their total, in theta's layout
    of_share: float  # the variance of the labeled share


def make_robust(found: Estimate, clusters: Indices | None) -> Estimate:
    """The same estimate, with other intervals. `clusters` has a code for each row."""
    if (plain := found.local) is None:
        return found
    design = plain.design
    spread = _measure(plain, clusters)
    robust, tempering = _sandwich(plain, spread.of_scores)
    rows = design.share * (1 - design.share) / max(spread.of_share, 1e-300)
    uncertainty = _adjust(found.uncertainty, plain, robust, tempering)
    about_c = found.about_c and _tempered(found.about_c, tempering)
    step, error = found.score_test
    return found._replace(
        uncertainty=replace(uncertainty, weight=rows),
        about_c=about_c and replace(about_c, weight=rows),
        score_test=ScoreTest(step, error / math.sqrt(tempering)),
        local=robust,
    )


def _sandwich(plain: Local, of_scores: Floats) -> tuple[Local, float]:
    """Also the factor by which the information about c has changed."""
    middle = of_scores + np.diag(plain.design.weight * plain.ridge)
    covariance = plain.covariance @ middle[LINEAR, LINEAR] @ plain.covariance
    with_c = middle @ plain.tangent
    of_c = float(plain.tangent @ with_c)
    if not (plain.information > 0 and of_c > 0):
        return plain._replace(covariance=covariance), 1.0
    # The errors in c, and in the coefficients given c, are now correlated.
    tempering, shared = plain.information / of_c, plain.covariance @ with_c[LINEAR]
    robust = plain._replace(
        covariance=covariance - np.outer(shared, shared) / of_c,
        tangent=plain.tangent + np.append(tempering * shared, 0),
        information=tempering * plain.information,
    )
    return robust, tempering


def _adjust(
    uncertainty: Uncertainty, plain: Local, robust: Local, tempering: float
) -> Uncertainty:
    if uncertainty.reason:
        return uncertainty
    design, mean = plain.design, uncertainty.mean
    covariances = [plain.covariance, robust.covariance]
    if uncertainty.kind == "profile" and plain.information > 0:
        joints = (each.joint(1 / each.information) for each in (plain, robust))
        covariances = [joint[LINEAR, LINEAR] for joint in joints]
    before, after = model_variances(design, covariances)
    if uncertainty.kind == "posterior":
        away = np.log(uncertainty.limits.to_c(uncertainty.nodes)) - plain.theta[LOG_C]
        turn = np.append(*design.to_model(robust.tangent - plain.tangent))
        mean = mean + np.outer(away, turn)
    kept = uncertainty.covariance
    if kept.size:
        kept = design.to_model_covariance(robust.inflation * robust.covariance)
    variance = uncertainty.variance * after / np.maximum(before, 1e-300)
    adjusted = replace(uncertainty, mean=mean, variance=variance, covariance=kept)
    return _tempered(adjusted, tempering)


def _tempered(uncertainty: Uncertainty, tempering: float) -> Uncertainty:
    return replace(uncertainty, heights=tempering * uncertainty.heights)


def _measure(local: Local, clusters: Indices | None) -> _Variation:
    design, source = local.design, local.design.source
    scores = partial(_scores, design.source_theta(local.theta), design.share)
    if clusters is None:
        squares = np.sum(source.map(partial(_row_squares, scores)), axis=0)
    else:
        ends = np.cumsum(source.map(lambda block: block.n_rows))
        parts = source.map(partial(_totals, scores), np.split(clusters, ends[:-1]))
        totals = np.zeros((clusters.max() + 1, len(local.theta) + 1))
        for codes, sums in parts:
            totals[codes] += sums
        totals = totals[totals.any(axis=1)]  # a cluster without weight is none
        totals -= totals.mean(axis=0)
        squares = totals.T @ totals * len(totals) / max(len(totals) - 1, 1)
    of_scores = design.source_gradients(design.source_gradients(squares[:-1, :-1]).T)
    return _Variation(of_scores, squares[-1, -1] / design.weight**2)


# The rest runs on one block at a time.


def _scores(theta: Floats, share: float, block: Block) -> Matrix:
    """Each row's gradient, and then its part in the error of the labeled share."""
    of_class, of_c, of_label = block.slopes(theta)
    columns, labelling = block.columns(), block.view.labelling
    weight = 1.0 if block.weight is None else block.weight
    rest = np.column_stack([of_class, of_c, weight * (block.labeled - share)])
    is_sparse = sparse.issparse(columns)
    slopes = sparse.diags(of_class) @ columns if is_sparse else columns * rest[:, :1]
    if labelling is not None:
        centre = label_predictor(labelling, theta[labelling.columns], theta[LOG_C])[0]
        own = labelling_values(block, columns, centre) * of_label[:, None]
        slopes = _with_columns(slopes, labelling.columns, own)
    if is_sparse:
        return sparse.hstack([slopes, rest], "csr")
    return np.hstack([slopes, rest])


def _with_columns(X: Matrix, columns: Indices, values: Floats) -> Matrix:
    if not sparse.issparse(X):
        X[:, columns] = values
        return X
    order = np.arange(X.shape[1])
    order[columns] = X.shape[1] + np.arange(len(columns))
    return sparse.hstack([X, values], "csc")[:, order]


def _row_squares(scores: partial[Matrix], whole: Block) -> Floats:
    rows = (scores(block) for _, block in whole.slices())
    return _dense(sum(part.T @ part for part in rows))


def _totals(
    scores: partial[Matrix], whole: Block, clusters: Indices
) -> tuple[Indices, Floats]:
    """The clusters that a block holds, and the total of each one's scores."""
    codes, places = np.unique(clusters, return_inverse=True)
    n = len(places)
    members = sparse.csc_array((np.ones(n), places, np.arange(n + 1)))
    parts = (members[:, rows] @ scores(block) for rows, block in whole.slices())
    return codes, _dense(sum(parts))


def _dense(X: Matrix) -> Floats:
    return X.toarray() if sparse.issparse(X) else X

"""Intervals for sampling weights and clusters, from the spread of the rows' scores.

The likelihood says that the scores' covariance is the Hessian. Here it is measured
instead, with each cluster as one draw. A prior or penalty counts as further, exact
information, so that where the likelihood is right the intervals stay as they were.

Few clusters measure it roughly. Coefficients then get Student's intervals, and those of
c and the prior are stretched by as much as a 95% interval would be.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pufast._design.block import Block
from pufast._design.design import Design
from pufast._design.labelling import label_predictor
from pufast._inference.clusters import Clusters, widening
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
    strata: int = 0


def make_robust(found: Estimate, clusters: Clusters | None) -> Estimate:
    """The same estimate, with intervals from the sandwich covariance."""
    if (plain := found.local) is None:
        return found
    design = plain.design
    of_scores, of_share = _measure(plain, clusters)
    robust, tempering = _sandwich(plain, of_scores)
    rows = design.share * (1 - design.share) / max(of_share, 1e-300)
    uncertainty = _adjust(found.uncertainty, plain, robust)
    if clusters is not None:
        uncertainty = replace(uncertainty, freedom=_freedom(plain, clusters))
        stretch = float(widening(uncertainty.freedom[-1], 0.95))
        tempering, rows = tempering / stretch, rows / stretch

    def tempered(each: Uncertainty) -> Uncertainty:
        return replace(each, heights=tempering * each.heights, weight=rows)

    step, error = found.score_test
    return found._replace(
        uncertainty=tempered(uncertainty),
        about_c=found.about_c and tempered(found.about_c),
        score_test=ScoreTest(step, error / math.sqrt(tempering)),
        local=robust,
    )


def _sandwich(plain: Local, of_scores: Floats) -> tuple[Local, float]:
    """The posterior by the sandwich, and the factor on its information about c."""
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


def _adjust(uncertainty: Uncertainty, plain: Local, robust: Local) -> Uncertainty:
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
    return replace(uncertainty, mean=mean, variance=variance, covariance=kept)


def _measure(local: Local, clusters: Clusters | None) -> tuple[Floats, float]:
    """The covariance of the scores' total, in theta's layout, and the variance of the
    labeled share."""
    design = local.design
    scores = partial(_scores, design.source_theta(local.theta), design.share, False)
    if clusters is None:
        squares = np.sum(design.source.map(partial(_row_squares, scores)), axis=0)
    else:
        squares = clusters.covariance(_by_cluster(design, clusters, scores))
    of_scores = design.source_gradients(design.source_gradients(squares[:-1, :-1]).T)
    return of_scores, squares[-1, -1] / design.weight**2


def _freedom(local: Local, clusters: Clusters) -> Floats:
    """Each coefficient's degrees of freedom; and last, for the intercept, a mean's.
    In a basis, only labelling columns have their own; the rest take a mean's."""
    design, p = local.design, local.design.n_features
    own = np.flatnonzero(design.inverse_scale)
    own = own if design.source.view.basis is None else design.labelling_columns
    effects = np.zeros((p + 3, len(own) + 1))
    to_theta = design.source_gradients(np.eye(p + 2))[:, LINEAR]
    effects[:-1, :-1] = to_theta @ local.covariance[:, own]
    effects[p, -1] = 1
    rows = partial(_scores, design.source_theta(local.theta), 0.0, True)
    sums = _by_cluster(design, clusters, partial(_influences, rows, effects))
    found = clusters.freedom(*np.hsplit(sums, 2))
    freedom = np.full(p + 1, found[-1])
    freedom[own] = found[:-1]
    return freedom


def _by_cluster(design: Design, clusters: Clusters, rows: partial[Matrix]) -> Floats:
    ends = np.cumsum(design.source.map(lambda block: block.n_rows))
    codes = np.split(clusters.codes, ends[:-1])
    parts = design.source.map(partial(_totals, rows), codes)
    totals = np.zeros((len(clusters.strata), parts[0][1].shape[1]))
    for held, sums in parts:
        totals[held] += sums
    return totals


# The rest runs on one block at a time.


def _influences(rows: partial[Matrix], effects: Floats, block: Block) -> Floats:
    """How far each row's residual moves some estimates; and the squares of that."""
    moves = rows(block) @ effects
    return np.hstack([moves, moves**2])


def _scores(theta: Floats, share: float, is_unit: bool, block: Block) -> Matrix:
    """Each row's gradient, and then its part in the error of the labeled share.
    `is_unit` puts 1 for every row's residual."""
    weight = np.ones(block.n_rows) if block.weight is None else block.weight
    of_class, of_c, of_label = [weight] * 3 if is_unit else block.slopes(theta)
    columns, labelling = block.columns(), block.view.labelling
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

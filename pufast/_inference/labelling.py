"""Labelling that depends on the row: how a fit is set up for it, and what it finds."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from pufast._design.block import Block
from pufast._design.design import Design
from pufast._design.labelling import label_predictor
from pufast._design.view import Labelling
from pufast._inference.laplace import LABEL_VARIANCE, TYPICAL_LOG_TAU
from pufast._inference.node import Local
from pufast._inference.uncertainty import central_frequency
from pufast._loss import unlabeled_log_odds
from pufast._objective import Objective
from pufast._penalties import ridge
from pufast._solvers.minimize import find_minimum
from pufast._theta import LOG_C, frequency
from pufast._types import Floats, Indices, Interval, Matrix

# The positives are binned by their labelling predictor. Within so narrow a bin, the
# frequency at the mean is the mean frequency to about 1 part in 3,000.
_BIN_WIDTH, _HALF_BINS = 0.125, 64
_PILOT_ITER = 30


class LabelModel(NamedTuple):
    """The log-odds that a positive gets its label, on the caller's columns."""

    columns: Indices
    coef: Floats
    intercept: float
    centre: Floats  # where the slopes can change without changing c


def with_labelling(
    design: Design, columns: Indices, c: float | Interval | None, pooled: bool
) -> Design:
    """The same rows, whose `columns` decide the labels and not the class.

    A rough first fit finds where the positives lie in those columns.
    """
    if not len(columns):
        return design
    columns = np.sort(columns)
    mean = design.moments.mean[columns]
    pilot = _viewed(design, Labelling(columns, mean[None], np.ones(1), pooled))
    c = central_frequency(c, design.share)
    variance = np.full(design.n_features, math.exp(2 * TYPICAL_LOG_TAU))
    variance /= np.count_nonzero(design.inverse_scale) or 1
    variance[columns] = LABEL_VARIANCE
    objective = Objective(pilot, ridge(pilot, 1 / variance / design.weight))
    tol = min(1 / math.sqrt(design.weight), 0.03)
    theta = find_minimum(objective, c, tol=tol, max_iter=_PILOT_ITER).theta

    task = partial(_bin_positives, pilot.source_theta(theta))
    sums = np.sum(pilot.source.map(task), axis=0)
    sums = sums[sums[:, -1] > 0]
    if not len(sums):
        return pilot
    points, shares = mean + sums[:, :-1] / sums[:, -1:], sums[:, -1] / sums[:, -1].sum()
    return _viewed(design, Labelling(columns, points, shares, pooled))


def label_model(design: Design, theta: Floats, log_odds: float) -> LabelModel:
    """`log_odds` are those of c."""
    labelling = design.source.view.labelling
    assert labelling is not None
    coef = design.to_model(theta)[0][labelling.columns]
    centre, offset, _ = label_predictor(labelling, coef, theta[LOG_C])
    intercept = float(log_odds + offset - coef @ centre)
    return LabelModel(labelling.columns, coef, intercept, centre)


def labelling_credit(design: Design, covariance: Floats) -> float:
    """What to add to the log evidence, so that idle labelling columns favour no c.

    The evidence charges for each slope that the data determine, and near c = 1 they
    determine none. So that charge is replaced by what idle slopes gain by chance.
    """
    if not len(columns := design.labelling_columns):
        return 0.0
    left = np.linalg.eigvalsh(covariance[np.ix_(columns, columns)] / LABEL_VARIANCE)
    left = left[left > 0]  # of the prior's variance; a constant column has none
    return float((left - 1 - np.log(left)).sum() / 2)


def constancy_statistic(local: Local) -> tuple[float, int]:
    """Wald's chi-squared against a constant c, and its degrees of freedom.

    It takes c as found, since without labelling effects the two are independent.
    """
    columns = local.design.labelling_columns
    covariance = local.covariance[np.ix_(columns, columns)]
    slopes = local.theta[columns]
    solution, _, rank, _ = np.linalg.lstsq(covariance, slopes, rcond=1e-12)
    return float(slopes @ solution), int(rank)


def labelling_values(block: Block, columns: Matrix, centre: Floats) -> Floats:
    """The labelling columns among a block's `columns`, less a centre."""
    assert block.view.labelling is not None
    chosen = block.view.labelling.columns
    values = columns[:, chosen]
    values = values.toarray() if sparse.issparse(values) else values
    return values - (centre - block.origin[chosen])


def _viewed(design: Design, labelling: Labelling) -> Design:
    source = design.source.with_view(design.source.view._replace(labelling=labelling))
    return Design(source, design.moments, design.fit_intercept, design.weight)


def _bin_positives(theta: Floats, whole: Block) -> Floats:
    """For each bin, the positives' sums of the centred columns, and their weight."""
    labelling = whole.view.labelling
    assert labelling is not None
    sums = np.zeros((2 * _HALF_BINS + 1, len(labelling.columns) + 1))
    for _, block in whole.slices():
        z = block.predictors(theta)
        weight = expit(z)
        if labelling.pooled:  # only the unlabeled rows are a sample of the population
            weight = ~block.labeled * expit(unlabeled_log_odds(frequency(theta), z))
        weight = weight if block.weight is None else weight * block.weight
        values = labelling_values(block, block.columns(), labelling.points[0])
        place = np.einsum("ij,j", values, theta[labelling.columns]) / _BIN_WIDTH
        bins = np.rint(place.clip(-_HALF_BINS, _HALF_BINS)).astype(np.intp) + _HALF_BINS
        for j, column in enumerate([*values.T, 1.0]):
            sums[:, j] += np.bincount(bins, weight * column, len(sums))
    return sums

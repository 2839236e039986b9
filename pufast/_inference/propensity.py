"""`label_features`: a propensity, P(s=1 | y=1, x), that depends on the row.

Its log-odds are linear in the labelling columns, which then say nothing of the class.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from pufast._design.block import Block
from pufast._design.design import Design
from pufast._design.labelling import label_predictor
from pufast._design.view import CURVE, Labelling
from pufast._inference.laplace import LABEL_VARIANCE, TYPICAL_LOG_TAU
from pufast._inference.node import Local
from pufast._inference.uncertainty import Estimate, Uncertainty, central_frequency
from pufast._loss import unlabeled_log_odds
from pufast._objective import Objective
from pufast._penalties import ridge
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Limits
from pufast._theta import LOG_C, frequency
from pufast._types import Floats, Indices, Interval, Matrix

# The positives are binned by their labelling predictor. Within so narrow a bin, the
# frequency at the mean is the mean frequency to about 1 part in 3,000.
_BIN_WIDTH, _HALF_BINS = 0.125, 64
_PILOT_ITER = 30


class Propensity(NamedTuple):
    """A fitted propensity. Stored models hold these fields."""

    # Its log-odds are slopes . x + offset, in these columns of the predictor.
    columns: Indices
    slopes: Floats
    offset: float
    centre: Floats  # the x about which the slopes can change without changing c
    # Slopes and offset in the caller's units, and the `Uncertainty`'s rows for `coef`.
    coef: Floats
    intercept: float
    mean: Floats
    variance: Floats
    # Wald's chi-squared against a constant c, and its degrees of freedom.
    statistic: float
    freedom: int
    own_freedom: Floats = np.empty(0)  # of each of `coef`, if there are clusters

    @classmethod
    def of_fit(
        cls, design: Design, found: Estimate, log_odds: float, chosen: Indices
    ) -> Self:
        """Read off a fit, given c's `log_odds` and X's `chosen` labelling columns."""
        (basis, labelling, _), theta = design.source.view, found.solution.theta
        assert labelling is not None
        columns, zeros, ones = chosen, np.zeros(1), np.ones(1)
        if basis is not None:
            columns = np.hstack([np.flatnonzero(basis.sources == j) for j in chosen])
            # A number's term runs from 0 to 1 between its outer knots.
            terms = basis.terms
            ends = [t.points[[0, -1]] if t.kind == CURVE else (0, 1) for t in terms]
            widths = [t.width for t in terms]
            zeros, ones = np.repeat(np.array(ends), widths, 0)[columns].T
        scales = 1 / (ones - zeros)
        slopes = design.to_model(theta)[0][labelling.columns]
        centre, offset, _ = label_predictor(labelling, slopes, theta[LOG_C])
        offset = float(log_odds + offset - slopes @ centre)
        order = np.searchsorted(labelling.columns, columns)
        coef, uncertainty = slopes[order] * scales, found.uncertainty
        mean, variance, test = np.empty(0), np.empty(0), (0.0, 0)
        freedom = uncertainty.freedom
        freedom = freedom[columns] if freedom.size else freedom
        if not uncertainty.reason and found.local is not None:
            mean = uncertainty.mean[:, columns] * scales
            variance = uncertainty.variance[:, columns] * scales**2
            test = _wald_test(found.local)
        fitted = columns, slopes[order], offset, centre[order]
        intercept = offset - float(np.sum(coef * zeros))
        return cls(*fitted, coef, intercept, mean, variance, *test, freedom)

    def uncertainty(self, of_model: Uncertainty) -> Uncertainty:
        """The model's uncertainty, with `coef` for its coefficients."""
        if not len(self.mean):
            return of_model
        own = replace(of_model, mean=self.mean, variance=self.variance, reason="")
        return replace(own, freedom=self.own_freedom)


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
    theta = find_minimum(objective, c, Limits(tol, _PILOT_ITER)).theta

    task = partial(_bin_positives, pilot.source_theta(theta))
    sums = np.sum(pilot.source.map(task), axis=0)
    sums = sums[sums[:, -1] > 0]
    if not len(sums):
        return pilot
    points, shares = mean + sums[:, :-1] / sums[:, -1:], sums[:, -1] / sums[:, -1].sum()
    return _viewed(design, Labelling(columns, points, shares, pooled))


def labelling_credit(design: Design, covariance: Floats) -> float:
    """What to add to the log evidence, so that idle labelling columns favour no c.

    The evidence charges for each slope that the data determine, and near c = 1 they
    determine none. So that charge is replaced by what idle slopes gain by chance.
    """
    columns = design.labelling_columns
    left = np.linalg.eigvalsh(covariance[np.ix_(columns, columns)] / LABEL_VARIANCE)
    left = left[left > 0]  # of the prior's variance; a constant column has none
    return float((left - 1 - np.log(left)).sum() / 2)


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


def _wald_test(local: Local) -> tuple[float, int]:
    """Wald's chi-squared against a constant c, and its degrees of freedom.

    It takes c as found, since without labelling effects the two are independent.
    """
    columns = local.design.labelling_columns
    covariance = local.covariance[np.ix_(columns, columns)]
    slopes = local.theta[columns]
    solution, _, rank, _ = np.linalg.lstsq(covariance, slopes, rcond=1e-12)
    return float(slopes @ solution), int(rank)

"""C="auto" on wide data: one direction, calibrated on rows that did not choose it.

A ridge strong enough for wide data flattens the probabilities, which a joint fit takes
for c = 1. So the ridge only finds a direction, on each of a few folds. Its scale, the
intercept and c come from the PU model with the held-out score as its one feature.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

from pufast._design.design import Design
from pufast._inference.evidence import fit_by_evidence
from pufast._inference.uncertainty import Uncertainty
from pufast._objective import Objective
from pufast._penalties import ridge
from pufast._reports.prediction import linear_predictor
from pufast._selection.cross_fitting import Fold, cross_fit, make_folds, pool_scores
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Monitor, Result, Solution, Status
from pufast._theta import COEF, LOG_C, make_theta
from pufast._types import Floats, Matrix
from pufast._validation.capacity import check_row_copy
from pufast._validation.problem import Problem

MAX_NARROW_FEATURES = 1000  # beyond this, Laplace's approximation is not trusted
_FOLDS = 5
_UNLABELED_PER_LABELED = 10  # more add little to a class-balanced fit
_TAUS = (1.0, 4.0)  # the spread of the log-odds, for weak and for strong features
_TOL = 0.05  # the scale and the intercept are fitted again, so a rough fit will do
_BLOCK_ENTRIES = 1 << 20

# A fit in the caller's units, as (coefficients..., intercept), and its held-out scores.
_Candidate = tuple[Result, Floats, Floats]


def fit_wide(
    problem: Problem,
    design: Design,
    c: float | None,
    *,
    tol: float,
    max_iter: int,
    monitor: Monitor | None = None,
) -> tuple[Solution, Uncertainty]:
    """The mean of the folds' models, and the uncertainty of its calibration."""
    if not design.fit_intercept:
        raise ValueError(
            f'Above {MAX_NARROW_FEATURES:,} features, C="auto" calibrates the '
            "probabilities through the intercept. Set fit_intercept=True, or a "
            "numeric C."
        )
    folds, density = [*_folds(problem)], column_density(problem.X, problem.counts)
    by_fold = cross_fit(partial(_candidates, design, density, max_iter, monitor), folds)
    by_ridge = [*zip(*by_fold, strict=True)]
    lines = [pool_scores(folds, (z for *_, z in f)).design(True, 1) for f in by_ridge]
    best = int(np.argmin([_misfit(line, c) for line in lines]))
    fitted, uncertainty = fit_by_evidence(lines[best], c, tol=tol, max_iter=max_iter)

    # A falling line is chance, as with very few labels. It must not reverse the order.
    fitted.theta[COEF] = abs(fitted.theta[COEF])
    slope, intercept = lines[best].to_model(fitted.theta)
    model = slope * np.mean([model for _, model, _ in by_ridge[best]], axis=0)
    theta = design.from_model(model[:-1], model[-1] + intercept, fitted.theta[LOG_C])
    results = [result for fits in by_fold for result, *_ in fits]
    n_iter = max(fitted.n_iter, *(result.n_iter for result in results))
    status = min(max(fitted.status, *(r.status for r in results)), Status.STALLED)
    return Solution(theta, Objective(design).value(theta), n_iter, status), uncertainty


def _folds(problem: Problem) -> Iterator[Fold]:
    """Folds that share out the unlabeled rows where those are plentiful."""
    labeled, folds = problem.labeled, make_folds(problem, _FOLDS, None)
    unlabeled = [fold.test[~labeled[fold.test]] for fold in folds]
    for k, fold in enumerate(folds):
        known = fold.train[labeled[fold.train]]
        needed = math.ceil(_UNLABELED_PER_LABELED * len(known) / len(unlabeled[k]))
        others = unlabeled[k + 1 :] + unlabeled[:k]
        yield fold._replace(train=np.sort(np.concatenate([known, *others[:needed]])))


def _candidates(
    whole: Design, density: Floats, max_iter: int, monitor: Monitor | None, fold: Fold
) -> list[_Candidate]:
    """Class-balanced fits under four ridges, each a normal prior on the slopes.

    Its variances add up to tau^2, so neither units nor the number of columns matter. A
    column's share goes as the root of its density: halfway between trusting a rare word
    as much as a full column, and as little as its count suggests. That suits many small
    effects. For a few large ones, the share also grows with the column's own z-score.
    """
    check_row_copy(fold.problem.X, len(fold.train) + len(fold.test))
    seen, unseen = fold.training(), fold.held_out().X
    design = seen.balanced().design(True, whole.source.threads)
    # Rows, not weights: a heavy row is no less able to be fitted by chance.
    count = 4 * len(fold.train) * float(seen.labeled.var())
    used = (whole.inverse_scale > 0) & (design.inverse_scale > 0)
    units = np.where(used, design.inverse_scale, 1) / np.where(
        used, whole.inverse_scale, 1
    )
    zero = make_theta(whole.n_features)
    z_squared = 4 * count * Objective(design).gradient(zero)[1][COEF] ** 2
    even, found = np.sqrt(density) * (whole.inverse_scale > 0), []
    for shares in (even, even * (1 + z_squared)):
        precision = units**2 * shares.sum() / np.where(used, count * shares, 1.0)
        start = zero
        for tau in _TAUS:
            objective = Objective(design, ridge(design, precision / tau**2))
            result = find_minimum(
                objective, 1, tol=_TOL, max_iter=max_iter, start=start
            )
            start, model = result.theta, design.to_model(result.theta)
            found.append((result, np.append(*model), linear_predictor(unseen, *model)))
            if monitor is not None:
                monitor(result.value, 1.0)
    return found


def _misfit(line: Design, c: float | None) -> float:
    """The risk of the best rising curve through one ridge's held-out scores."""
    objective = Objective(line, ridge(line, 0.1 / line.weight), free_c=c is None)
    found = find_minimum(objective, c, tol=0.3 / math.sqrt(line.weight), max_iter=50)
    return found.value if found.theta[0] > 0 else math.inf


def column_density(X: Matrix, weight: Floats) -> Floats:
    """The weighted share of each column's entries that are not zero."""
    if isinstance(X, np.ndarray):
        step = max(_BLOCK_ENTRIES // X.shape[1], 1)
        totals = np.zeros(X.shape[1])
        for start in range(0, len(X), step):
            rows = slice(start, start + step)
            totals += np.einsum("i,ij->j", weight[rows], X[rows] != 0)
    else:
        pattern = sparse.csr_array((X.data != 0, X.indices, X.indptr), shape=X.shape)
        totals = weight @ pattern
    return totals / weight.sum()

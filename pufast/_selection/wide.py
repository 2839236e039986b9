"""C="auto" on wide data: one direction, calibrated on rows that did not choose it.

A ridge strong enough for wide data flattens the probabilities, which a joint fit takes
for c = 1. So the ridge only finds a direction, on each of a few folds. Its scale, the
intercept and c come from the PU model with the held-out score as its one feature.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pufast._design.density import column_density
from pufast._design.design import Design
from pufast._estimators.linear.base import linear_predictor
from pufast._estimators.linear.lee_liu import balanced_design
from pufast._inference.directions import N_DIRECTIONS, rival_directions
from pufast._inference.evidence import fit_by_evidence
from pufast._inference.uncertainty import Uncertainty
from pufast._objective import Objective
from pufast._selection.folds import Split, stratified_folds
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Monitor, Result, Status
from pufast._solvers.second_order import MAX_MATRIX_FEATURES
from pufast._types import Floats
from pufast._validation.capacity import check_row_copy
from pufast._validation.problem import Problem

_FOLDS = 5
_UNLABELED_PER_LABELED = 10  # more add little to a class-balanced fit


def fit_wide(
    problem: Problem,
    design: Design,
    c: float | None,
    *,
    tol: float,
    max_iter: int,
    start: Floats | None = None,
    monitor: Monitor | None = None,
) -> tuple[Objective, Result, Uncertainty]:
    """The mean of the folds' models, and the uncertainty of its calibration.

    `start` is not used: an earlier fit may have seen the rows that are held out.
    """
    if not design.fit_intercept:
        raise ValueError(
            f'Above {MAX_MATRIX_FEATURES:,} features, C="auto" calibrates the '
            "probabilities through the intercept. Set fit_intercept=True, or a "
            "numeric C."
        )
    scores, models, n_iter, status = _cross_fit(problem, design, max_iter, monitor)
    lines = [replace(problem, X=score[:, None]).design(True, 1) for score in scores]
    best = int(np.argmin([_misfit(line, c) for line in lines]))
    _, fitted, spread = fit_by_evidence(lines[best], c, tol=tol, max_iter=max_iter)
    # A falling line is chance, as with very few labels. It must not reverse the order.
    slope, intercept = lines[best].to_model(
        np.append(abs(fitted.theta[0]), fitted.theta[1:])
    )
    model = slope * models[best]
    theta = design.from_model(model[:-1], model[-1] + intercept, fitted.theta[-1])
    # Any ridge marks the fit as penalised; `risk_` leaves the penalty out.
    objective = Objective(design, 1 / design.weight)
    n_iter, status = max(n_iter, fitted.n_iter), max(status, fitted.status)
    return objective, Result(theta, objective.value(theta), n_iter, status), spread


def _cross_fit(
    problem: Problem, design: Design, max_iter: int, monitor: Monitor | None
) -> tuple[Floats, Floats, int, Status]:
    """For each rival, the held-out scores and the mean (coefficients, intercept).

    Also the most steps, and the worst status, of any fit.
    """
    X, labeled = problem.X, problem.labeled
    weight = np.ones(len(labeled)) if problem.weight is None else problem.weight
    density = column_density(X, weight)
    scores = np.zeros((N_DIRECTIONS, len(labeled)))
    models = np.zeros((N_DIRECTIONS, design.n_features + 1))
    n_iter, status, splits = 0, Status.CONVERGED, [*_splits(problem)]
    for train, test in splits:
        check_row_copy(X, len(train) + len(test))
        part = replace(
            problem, X=X[train], labeled=labeled[train], weight=weight[train]
        )
        balanced = balanced_design(part, True, design.source.threads)
        # Rows, not weights: a heavy row is no less able to be fitted by chance.
        count = 4 * len(train) * float(labeled[train].var())
        held = X[test]
        rivals = rival_directions(balanced, design, density, count, max_iter)
        for score, model, result in zip(scores, models, rivals, strict=True):
            coef, intercept = balanced.to_model(result.theta)
            score[test] = linear_predictor(held, coef, intercept)
            model += np.append(coef, intercept) / len(splits)
            n_iter, status = max(n_iter, result.n_iter), max(status, result.status)
            if monitor is not None:
                monitor(result.value, 1.0)
        del part, balanced, rivals  # or two copies of the training rows would coexist
    return scores, models, n_iter, status


def _splits(problem: Problem) -> Iterator[Split]:
    """Folds that share out the unlabeled rows where those are plentiful."""
    labeled = problem.labeled
    folds = stratified_folds(labeled, problem.weight, _FOLDS)
    unlabeled = [test[~labeled[test]] for _, test in folds]
    for k, (train, test) in enumerate(folds):
        known = train[labeled[train]]
        needed = math.ceil(_UNLABELED_PER_LABELED * len(known) / len(unlabeled[k]))
        others = unlabeled[k + 1 :] + unlabeled[:k]
        yield np.sort(np.concatenate([known, *others[:needed]])), test


def _misfit(line: Design, c: float | None) -> float:
    """The risk of the best rising curve through one rival's held-out scores."""
    objective = Objective(line, 0.1 / line.weight, free_c=c is None)
    found = find_minimum(objective, c, tol=0.3 / math.sqrt(line.weight), max_iter=50)
    return found.value if found.theta[0] > 0 else math.inf

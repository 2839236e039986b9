"""The methods of Wawrzeńczyk and Mielniczuk (2022)."""

import math
from typing import Any, Literal, Self

import numpy as np

from pufast._estimators.base import PUMixin
from pufast._estimators.diagnostics import diagnose
from pufast._estimators.knowledge import check_knowledge
from pufast._estimators.linear.base import LinearClassifier
from pufast._estimators.metadata import RouterMixin
from pufast._estimators.progress import progress
from pufast._objective import Objective
from pufast._penalties import elastic_net
from pufast._solvers.joint.cccp import CCCP
from pufast._solvers.joint.dccp import DCCP, check_dccp_data
from pufast._solvers.joint.descent import StepInB, coordinate_descent
from pufast._solvers.joint.lbfgs import lbfgs
from pufast._solvers.joint.mm import MM
from pufast._solvers.result import Minimum, Monitor
from pufast._solvers.second_order import MAX_MATRIX_FEATURES, is_matrix_free
from pufast._solvers.stopping import conclude
from pufast._theta import frequency, make_theta
from pufast._types import Data, Floats
from pufast._validation.parameters import (
    check_choice,
    check_count,
    check_flag,
    check_number,
)


class JointClassifier(RouterMixin, PUMixin, LinearClassifier):
    """Minimise the PU risk over the coefficients and c, as the 2022 paper does.

    All solvers start from zero coefficients and c = (P(s=1) + 1) / 2. All but
    "lbfgs" alternate between c and the coefficients (the paper's Algorithm 1).

    Parameters
    ----------
    solver : {"cccp", "dccp", "mm", "lbfgs"}, default="cccp"
        The concave-convex procedure (Algorithm 2); its disciplined form through
        CVXPY (Algorithm 3), which needs the `dccp` extra and small, dense data;
        majorization by a fixed quadratic; or the original JOINT method.
    C : float, default=np.inf
        Inverse strength of the ridge, as in scikit-learn's `LogisticRegression`.
    label_frequency : float, estimator or None, default=None
        c, the share of positives that are labeled. None estimates it with the
        coefficients.
    accelerate : bool, default=True
        Extrapolate the iterations, keeping only steps that lower the risk. False
        gives the paper's plain iterations.
    restart : bool, default=False
        Begin each minimisation over the coefficients from zero, as the paper's
        experiments did for MM and CCCP.
    dccp_form : {"inequality", "equality"}, default="inequality"
        DCCP's constraint. "inequality" converges to a minimum. "equality" is the
        paper's: its steps shrink until they stop, short of the minimum.
    tol : float, default=1e-6
        Stop when c, and within a step each standardised coefficient, changes by
        less than this. For "lbfgs", a bound on the gradient.
    max_iter : int, default=1000
        The most steps of Algorithm 1, or of "lbfgs".
    max_inner_iter : int, default=1000
        The most iterations of one minimisation over the coefficients.
    fit_intercept, warm_start, n_threads, verbose
        As in `PULogisticRegression`.

    Attributes
    ----------
    risk_history_ : ndarray of shape (n_iter_ + 1,)
        The risk plus any penalty, at the start and after each step.
    label_frequency_history_ : ndarray of shape (n_iter_ + 1,)
        c at the same points.

    The others are those of `PULogisticRegression`.

    References
    ----------
    Wawrzeńczyk, A. and Mielniczuk, J. (2022). Revisiting strategies for fitting
    logistic regression for positive and unlabeled data. AMCS 32(2).

    Examples
    --------
    >>> from pufast import JointClassifier
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, y = make_pu_classification(50_000, label_frequency=0.3, random_state=0)
    >>> round(JointClassifier(solver="mm").fit(X, s).label_frequency_, 1)
    0.3
    """

    _takes_dask = True

    def __init__(
        self,
        solver: Literal["cccp", "mm", "dccp", "lbfgs"] = "cccp",
        *,
        C: float = np.inf,
        label_frequency: Any = None,
        accelerate: bool = True,
        restart: bool = False,
        dccp_form: Literal["inequality", "equality"] = "inequality",
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 1000,
        max_inner_iter: int = 1000,
        warm_start: bool = False,
        n_threads: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.solver = solver
        self.C = C
        self.label_frequency = label_frequency
        self.accelerate = accelerate
        self.restart = restart
        self.dccp_form = dccp_form
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.max_inner_iter = max_inner_iter
        self.warm_start = warm_start
        self.n_threads = n_threads
        self.verbose = verbose

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        groups: Data = None,
        **params: Any,
    ) -> Self:
        """Fit to rows X and labels y, whose higher value marks the known positives.

        `groups`, and any `params` that scikit-learn routes, go to an estimator given
        as `label_frequency`.
        """
        threads = self._check_solver_parameters()
        C = check_number("C", self.C, 0)
        check_choice("solver", self.solver, ("cccp", "dccp", "mm", "lbfgs"))
        check_choice("dccp_form", self.dccp_form, ("inequality", "equality"))
        check_flag("accelerate", self.accelerate)
        check_flag("restart", self.restart)
        check_count("max_inner_iter", self.max_inner_iter)
        knowledge = check_knowledge(self.label_frequency)
        metadata = self._check_metadata(groups, params)
        problem = self._check_problem(X, y, sample_weight).with_metadata(metadata)
        if self.solver == "dccp":
            check_dccp_data(problem.X)
        if self.solver == "mm" and is_matrix_free(self.n_features_in_):
            raise ValueError(
                f'solver="mm" factors a p x p matrix, and takes at most '
                f"{MAX_MATRIX_FEATURES:,} features; X has {self.n_features_in_:,}. "
                'Use solver="cccp" or "lbfgs".'
            )
        design = problem.design(self.fit_intercept, threads)
        c = knowledge.frequency(X, problem, design.share)

        objective = Objective(design, elastic_net(design, C), free_c=c is None)
        start = self._warm_start(problem, design, c)
        result, history = self._solve(objective, c, start)
        solution = conclude(objective, result)
        sampling = knowledge.sampling(c or frequency(solution.theta), design.share)
        diagnose(self, problem, design, knowledge, sampling, solution)

        self.risk_history_, self.label_frequency_history_ = history.T.copy()
        self._sampling, self.risk_ = sampling, solution.risk
        self._store_model(problem, design, solution)
        return self

    def _solve(
        self, objective: Objective, c: float | None, start: Floats | None
    ) -> tuple[Minimum, Floats]:
        """The minimum, and the objective and c after each step."""
        design = objective.design
        if start is None:
            log_c = math.log(c or (design.share + 1) / 2)
            start = make_theta(design.n_features, log_c=log_c)
        history = [(objective.value(start), frequency(start))]
        with progress(self.verbose, self.solver.upper()) as bar:

            def monitor(value: float, c: float) -> None:
                history.append((value, c))
                if bar is not None:
                    bar(value, c)

            return self._minimize(objective, start, monitor), np.array(history)

    def _needs_rows(self, n_features: int) -> str | None:
        if self.solver == "dccp":
            return 'solver="dccp"'
        return super()._needs_rows(n_features)

    def _minimize(
        self, objective: Objective, start: Floats, monitor: Monitor
    ) -> Minimum:
        if self.solver == "lbfgs":
            return lbfgs(
                objective, start, tol=self.tol, max_iter=self.max_iter, monitor=monitor
            )
        inner = objective.given_c(), self.tol, self.max_inner_iter
        in_b: StepInB
        if self.solver == "dccp":
            in_b = DCCP(*inner, self.dccp_form)
        else:
            in_b = (CCCP if self.solver == "cccp" else MM)(*inner, self.accelerate)
        return coordinate_descent(
            objective,
            start,
            in_b,
            tol=self.tol,
            max_iter=self.max_iter,
            accelerate=self.accelerate,
            restart=self.restart,
            monitor=monitor,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.solver != "dccp"
        return tags

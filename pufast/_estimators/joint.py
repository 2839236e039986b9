"""The methods of Wawrzeńczyk and Mielniczuk (2022)."""

import math
from typing import Any, Literal

import numpy as np

from pufast import _rules as rules
from pufast._data.arguments import check_choice, check_count, check_flag, check_number
from pufast._estimators.base import PUClassifier
from pufast._estimators.likelihood import diagnose, linear_result
from pufast._objective import Objective
from pufast._penalties import elastic_net
from pufast._plan import Plan
from pufast._result.result import Result
from pufast._rules import Traits
from pufast._solvers.joint.dccp import DCCP
from pufast._solvers.joint.descent import StepInB, coordinate_descent, lbfgs
from pufast._solvers.joint.steps import CCCP, MM
from pufast._solvers.result import Limits, Minimum
from pufast._solvers.stopping import conclude
from pufast._theta import frequency, make_theta
from pufast._types import Floats

_SOLVERS = {"mm": rules.MM_SOLVER, "dccp": rules.DCCP_SOLVER}


class JointClassifier(PUClassifier):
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
    {fit_intercept}
    tol : float, default=1e-6
        Stop when c, and within a step each standardised coefficient, changes by
        less than this. For "lbfgs", a bound on the gradient.
    max_iter : int, default=1000
        The most steps of Algorithm 1, or of "lbfgs".
    max_inner_iter : int, default=1000
        The most iterations of one minimisation over the coefficients.
    warm_start : bool, default=False
        Start from the previous fit.
    {n_threads}
    {verbose}

    Attributes
    ----------
    risk_history_ : ndarray of shape (n_steps + 1,)
        The risk plus any penalty, at the start and after each step.
    label_frequency_history_ : ndarray of shape (n_steps + 1,)
        c at the same points.
    {coef_and_intercept}
    {frequency_and_priors}
    {risk}
    {n_iter_and_converged}
    {classes_and_columns}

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

    _traits = rules.JOINT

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

    def _check_parameters(self) -> Traits:
        check_number("C", self.C, 0)
        check_choice("solver", self.solver, ("cccp", "dccp", "mm", "lbfgs"))
        check_choice("dccp_form", self.dccp_form, ("inequality", "equality"))
        check_flag("accelerate", self.accelerate)
        check_flag("restart", self.restart)
        check_count("max_inner_iter", self.max_inner_iter)
        return _SOLVERS.get(self.solver, frozenset())

    def _run(self, plan: Plan) -> Result:
        design, c = plan.design, plan.c
        objective = Objective(design, elastic_net(design, self.C), free_c=c is None)
        if (start := plan.warm_start(c)) is None:
            log_c = math.log(c or (design.share + 1) / 2)
            start = make_theta(design.n_features, log_c=log_c)
        history = [(objective.value(start), frequency(start))]
        with plan.request.progress(self.solver.upper()) as shown:

            def record(value: float, c: float) -> None:
                history.append((value, c))
                shown.report(value, c)

            minimum = self._minimize(objective, start, shown._replace(monitor=record))
        solution = conclude(objective, minimum)
        sampling = plan.sampling(frequency(solution.theta))
        diagnose(plan, design, sampling, solution)
        risks, frequencies = np.array(history).T.copy()
        details = {"risk_history_": risks, "label_frequency_history_": frequencies}
        return linear_result(plan, sampling, solution, **details)

    def _minimize(self, objective: Objective, start: Floats, limits: Limits) -> Minimum:
        if self.solver == "lbfgs":
            return lbfgs(objective, start, limits)
        inner = objective.given_c(), self.tol, self.max_inner_iter
        if self.solver == "dccp":
            in_b: StepInB = DCCP(*inner, self.dccp_form)
        else:
            in_b = (CCCP if self.solver == "cccp" else MM)(*inner, self.accelerate)
        options = self.accelerate, self.restart
        return coordinate_descent(objective, start, in_b, limits, *options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.solver != "dccp"
        return tags

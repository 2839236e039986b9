"""One small adapter for each thing that is timed, ours or a peer's.

An adapter takes a sample and returns the call to time, so imports and the making of
estimators are not timed. Threads are limited from outside, for all alike.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight
from threadpoolctl import threadpool_info

from bench.data.tasks import Floats
from bench.speed import peers
from bench.speed.problems import Sample
from pufast import (
    JointClassifier,
    LeeLiuClassifier,
    PULogisticRegression,
    PUSmoothClassifier,
    kernels,
)

Call = Callable[[], Any]


@dataclass(frozen=True)
class Method:
    """A call to time, and how to judge what it returns.

    `value` is computed here, by the same NumPy code for every method. Methods with
    the same `objective` should reach the same value.
    """

    name: str
    prepare: Callable[[Sample], Call]
    objective: str | None = None
    value: Callable[[Sample, Any], float] | None = None


def theta_of(fit: Any) -> Floats:
    """(coef..., intercept, c) of any method's result."""
    if isinstance(fit, np.ndarray):
        return fit
    return np.hstack(
        [np.ravel(fit.coef_), fit.intercept_, getattr(fit, "label_frequency_", 1.0)]
    )


def _fitter(
    name: str,
    prepare: Callable[[Sample], Call],
    labels: str = "s",
    C: float = np.inf,
) -> Method:
    """A minimiser of the penalised risk of s, or the logistic loss of y."""

    def value(sample: Sample, fit: Any) -> float:
        return peers.objective(sample.X, getattr(sample, labels), theta_of(fit), C)

    return Method(name, prepare, f"{labels}, C={C}", value)


def ours(name: str, model: Any) -> Method:
    return _fitter(name, lambda d: partial(model.fit, d.X, d.s), C=model.C)


def scikit_learn(solver: str) -> Method:
    model = LogisticRegression(C=1, solver=solver, tol=1e-6, max_iter=10_000)
    return _fitter(
        f"scikit-learn {solver}", lambda d: partial(model.fit, d.X, d.y), "y", C=1
    )


def balanced(name: str, model: Any, C: float) -> Method:
    """A minimiser of Lee and Liu's objective: the labels' classes weigh the same."""

    def value(sample: Sample, fit: Any) -> float:
        z, coef = fit.decision_function(sample.X), fit.coef_[0]
        losses = np.logaddexp(0, np.where(sample.s, -z, z))
        total = compute_sample_weight("balanced", sample.s) @ losses
        return float(total + coef @ coef / (2 * C)) / len(z)

    return Method(
        f"{name}, C={C:g}",
        lambda d: partial(model.fit, d.X, d.s),
        f"balanced {C}",
        value,
    )


def lee_liu(C: float) -> tuple[Method, tuple[Method, ...]]:
    """Ours, and scikit-learn's solvers. liblinear also penalises the intercept."""
    peer = partial(
        LogisticRegression, C=C, class_weight="balanced", tol=1e-6, max_iter=10_000
    )
    return balanced("pufast Lee-Liu", LeeLiuClassifier(C), C), (
        *(balanced(s, peer(solver=s), C) for s in ("lbfgs", "newton-cg", "liblinear")),
        balanced("liblinear dual", peer(solver="liblinear", dual=True), C),
    )


def _glum(sample: Sample) -> Call:
    model = import_module("glum").GeneralizedLinearRegressor(
        family="binomial", alpha=1 / len(sample.X), l1_ratio=0, gradient_tol=1e-6
    )
    return partial(model.fit, sample.X, sample.y)


def _thread_limit() -> Callable[[], int]:
    """For peers that must be told it. The look-up is slow, so the warm-up makes it."""
    return cache(lambda: min(pool["num_threads"] for pool in threadpool_info()))


def _intelex(sample: Sample) -> Call:
    model = import_module("sklearnex.linear_model").LogisticRegression(
        C=1, tol=1e-6, max_iter=10_000
    )
    threads = _thread_limit()
    return lambda: model.set_params(n_jobs=threads()).fit(sample.X, sample.y)


def _adelie(sample: Sample) -> Call:
    """It is given X by columns, as it asks, and the copy is not timed."""
    adelie, X = import_module("adelie"), np.asfortranarray(sample.X)
    threads = _thread_limit()

    def fit() -> Floats:
        state = adelie.grpnet(
            X,
            adelie.glm.binomial(sample.y.astype(np.float64)),
            alpha=0.0,
            lmda_path=np.array([1 / len(X)]),
            tol=1e-10,
            irls_tol=1e-10,
            early_exit=False,
            progress_bar=False,
            n_threads=threads(),
        )
        return np.hstack([state.betas[-1].toarray()[0], state.intercepts[-1], 1.0])

    return fit


def _pulearn(sample: Sample) -> Call:
    model = import_module("pulearn").ElkanotoPuClassifier(
        LogisticRegression(), random_state=0
    )
    return partial(model.fit, sample.X, sample.s)


def _trees() -> HistGradientBoostingClassifier:
    return HistGradientBoostingClassifier(random_state=0)


def _one_pass(name: str, function: Callable[[Floats, Any, Floats], Any]) -> Method:
    def prepare(sample: Sample) -> Call:
        theta = np.append(np.linspace(-0.5, 0.5, sample.X.shape[1] + 1), 0.3)
        return partial(function, sample.X, sample.s, theta)

    def value(sample: Sample, sums: Any) -> float:
        return float(sum(np.abs(part).mean() for part in sums))

    return Method(name, prepare, "one pass", value)


FUSED_PASS = _one_pass(
    "pufast fused pass",
    lambda X, s, theta: kernels.risk_gradient_hessian(X, s, theta[:-2], *theta[-2:]),
)
NUMPY_PASS = _one_pass("NumPy", peers.risk_gradient_hessian)

NEWTON = ours("pufast Newton", PULogisticRegression(C=np.inf))
RIDGE_NEWTON = ours("pufast Newton, C=1", PULogisticRegression(C=1))
AUTO = Method(
    'pufast C="auto"', lambda d: partial(PULogisticRegression().fit, d.X, d.s)
)
DEFAULT_LOGISTIC = Method(
    "LogisticRegression()", lambda d: partial(LogisticRegression().fit, d.X, d.s)
)
LEE_LIU = {C: lee_liu(C) for C in (1.0, 10.0)}
CCCP = ours("pufast CCCP", JointClassifier("cccp"))
PLAIN_CCCP = ours(
    "pufast plain CCCP",
    JointClassifier("cccp", accelerate=False, tol=1e-4, max_iter=40),
)

# The paper's tolerance and limit of steps; at pufast's, it would be slower still.
TEXTBOOK_CCCP = _fitter(
    "textbook CCCP", lambda d: partial(peers.cccp, d.X, d.s, 1e-4, 40, 1000)
)
SCIPY_JOINT = _fitter("SciPy JOINT", lambda d: partial(peers.joint, d.X, d.s))
SUPERVISED = (
    scikit_learn("lbfgs"),
    scikit_learn("newton-cholesky"),
    scikit_learn("newton-cg"),
    _fitter("glum", _glum, "y", C=1),
)
# The first needs an x86-64 processor, and adelie an environment with NumPy 1.
OPTIONAL = tuple(
    _fitter(name, prepare, "y", C=1)
    for name, module, prepare in (
        ("scikit-learn-intelex", "sklearnex", _intelex),
        ("adelie", "adelie", _adelie),
    )
    if find_spec(module)
)
POOLED_SMOOTH = Method(
    "pufast smooth, case-control",
    lambda d: partial(PUSmoothClassifier(sampling="case-control").fit, d.X, d.s),
)
SMOOTH = Method("pufast smooth", lambda d: partial(PUSmoothClassifier().fit, d.X, d.s))
BOOSTING = Method("scikit-learn boosting", lambda d: partial(_trees().fit, d.X, d.y))
SMOOTH_ROW = Method(
    "pufast smooth, one row",
    lambda d: partial(PUSmoothClassifier().fit(d.X, d.s).predict_proba, d.X[:1]),
)
BOOSTING_ROW = Method(
    "boosting, one row",
    lambda d: partial(_trees().fit(d.X, d.y).predict_proba, d.X[:1]),
)
PULEARN = Method("pulearn Elkan-Noto", _pulearn)

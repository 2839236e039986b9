"""From a fitted PU likelihood to a `Result`, with warnings of whatever went wrong."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from pufast import _rules as rules
from pufast._columns.leaks import SUSPECT_C, find_leak
from pufast._columns.linear import term_names
from pufast._data.data import ALL
from pufast._design.design import Design
from pufast._design.moments import find_outliers
from pufast._estimators.base import IntervalClassifier, each_value
from pufast._inference.propensity import Propensity
from pufast._inference.sampling import Sampling
from pufast._inference.sandwich import make_robust
from pufast._inference.uncertainty import Estimate, ScoreTest, Uncertainty
from pufast._plan import Plan
from pufast._result.predictors import GAM, Linear
from pufast._result.result import UNKNOWN, Result
from pufast._selection.routing import DESIGN, takes
from pufast._smooth.terms import Sample
from pufast._solvers.result import Solution, Status
from pufast._theta import LOG_C, MAX_LOG_C, frequency, is_on_bound
from pufast._types import Floats, Input
from pufast._warnings import UncertainFrequencyWarning, warn

_EXTREME = 30.0  # a column's standard deviation over that of its bulk
# A given c is contradicted beyond chance and beyond a slight misfit of the curve.
_CONTRADICTING_ERRORS, _CONTRADICTING_STEP = 4.0, 0.1
_FEW_CLUSTERS, _LEAST_FREEDOM = 20, 5
_ADVICE = {
    Status.MAX_ITER: "did not converge within its limit of iterations. Raise {limit} "
    "or tol{or_C}.",
    Status.STALLED: "did not converge: no step lowers the risk, yet the tolerance is "
    "not met. Raise tol{or_solver}.",
    Status.RAN_OFF: "found no finite minimum: the coefficients run off to infinity, "
    "as they do when some rows can be separated from the rest. The probabilities are "
    "overconfident. Set a finite C, such as C=1.",
}


class LikelihoodClassifier(IntervalClassifier):
    """The linear model and the smooth one, which take `label_features` and `robust`."""

    __metadata_request__fit: ClassVar = dict.fromkeys(DESIGN)
    label_frequency: Any
    # A model that an earlier release pickled may lack these.
    categorical_features: Any = None
    text_features: Any = None
    label_features: Any = None
    robust = False

    @property
    def label_coef_(self) -> Floats:
        """The effects of the `label_features` on the log-odds of a label."""
        propensity = self._get_result().propensity
        return (propensity.coef if propensity else np.empty(0))[np.newaxis]

    @property
    def label_intercept_(self) -> Floats:
        """The log-odds of a label where every one of the `label_features` is 0."""
        result = self._get_result()
        propensity, constant = result.propensity, result.sampling.log_odds
        return np.array([propensity.intercept if propensity else constant])

    def predict_label_frequency(self, X: Input) -> Floats:
        """The chance that each row would have a label, were it positive.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with the fitted columns, in any form that `fit` takes.

        Returns
        -------
        frequencies : ndarray of shape (n_samples,)
            P(s=1 | y=1, x), which is c for every row if there are no `label_features`.
            After a case-control fit it is for the pooled rows, and its odds are in
            proportion to the rate of recording.
        """
        return each_value(self._each_row(self._get_result().own_log_odds, X), expit)

    def get_metadata_routing(self) -> MetadataRouter:
        own = get_routing_for_object(BaseEstimator.get_metadata_routing(self))  # a copy
        for name in DESIGN:
            if own.fit.requests.get(name) is None:
                own.fit.add_request(param=name, alias=bool(self.robust))
        return super().get_metadata_routing().add_self_request(own)


@takes.register
def _(model: LikelihoodClassifier, _name: str) -> bool:
    return bool(model.robust) or hasattr(model.label_frequency, "fit")


def likelihood_result(
    plan: Plan, design: Design, found: Estimate, sample: Sample | None = None
) -> Result:
    """Turn an estimate for the fitted rows into a result for the population.

    The smooth model gives the `sample` of rows on which its effects are measured.
    """
    solution, kept = found.solution, plan.data.kept
    sampling = plan.sampling(frequency(solution.theta))
    sampling = replace(sampling, unlabeled_shift=found.unlabeled_shift)
    diagnose(plan, design, sampling, solution, found.excess)
    if plan.survey:
        found = make_robust(found, plan.clusters)
        _warn_of_few_clusters(plan, found.uncertainty.freedom)
    _warn_if_contradicted(plan, found.score_test, solution)
    warn_if_vague(sampling, found.about_c or found.uncertainty, solution)

    uncertainty, propensity = found.uncertainty, None
    if solution.status != Status.CONVERGED:
        reason = "the fit did not converge. Follow its warning, and fit again"
        uncertainty = Uncertainty.undefined(reason)
    if (limited := plan.limit(uncertainty)).kind == "undefined":
        uncertainty = limited
    uncertainty = sampling.to_population(uncertainty, found.local)
    if found.about_c is not None:
        uncertainty = uncertainty.with_frequency_of(found.about_c)
    if len(design.labelling_columns):
        found = found._replace(uncertainty=uncertainty)
        propensity = Propensity.of_fit(design, found, sampling.log_odds, plan.labelling)
    uncertainty = plan.limit(uncertainty)

    if sample is not None:  # its basis refers to the caller's own columns
        model: Any = GAM.of_fit(kept, found, sample, sampling.shift)
        kept = ALL
    else:
        model = Linear.of_fit(design, kept, solution.theta, sampling.shift)
        model = replace(model, terms=plan.terms)
        if not uncertainty.reason:
            model = replace(model, deviations=np.sqrt(design.moments.variance))
            uncertainty.variance[:, design.labelling_columns] = np.nan
    effect = design.weight / (uncertainty.weight or design.weight)
    risk = found.predicted_risk or solution.risk
    return replace(
        Result.of_fit(plan, model, sampling, risk, **_outcome(solution)),
        uncertainty=uncertainty,
        kept=kept,
        propensity=propensity
        and propensity._replace(columns=kept.outer(propensity.columns)),
        survey=plan.survey and plan.survey._replace(design_effect=effect),
    )


def _warn_of_few_clusters(plan: Plan, freedom: Floats) -> None:
    """Warn of few clusters. `freedom` has an entry a coefficient, then a mean's."""
    if not (plan.survey and plan.survey.clusters and len(freedom)):
        return
    few = np.flatnonzero(freedom[:-1] < _LEAST_FREEDOM)
    if plan.survey.clusters < _FEW_CLUSTERS:
        cause = f"groups has only {plan.survey.clusters} clusters"
    elif freedom[-1] < _LEAST_FREEDOM:
        cause = "A few large clusters of groups outweigh the others"
    elif len(few) and not plan.traits & rules.SMOOTH:
        cause = f"Column {plan.data.column_name(few[0])} of X"
        cause += f", like {len(few) - 1} more," * (len(few) > 1)
        cause += " varies in too few clusters"
    else:
        return
    warn(
        f"{cause}, which leaves as few as {freedom.min():.0f} effective degrees of "
        "freedom. Robust intervals are wider for that, but only rough."
    )


def linear_result(
    plan: Plan, sampling: Sampling, solution: Solution, **details: Any
) -> Result:
    """The result of a linear fit that has no intervals."""
    model = Linear.of_fit(plan.design, plan.data.kept, solution.theta, sampling.shift)
    details |= _outcome(solution, sampling is not UNKNOWN)
    return Result.of_fit(plan, model, sampling, solution.risk, **details)


def _outcome(solution: Solution, has_risk: bool = True) -> dict[str, Any]:
    converged = solution.status == Status.CONVERGED
    risk = {"risk_": solution.risk} if has_risk else {}
    return {"n_iter_": solution.n_iter, "converged_": converged, **risk}


def diagnose(
    plan: Plan,
    design: Design,
    sampling: Sampling,
    solution: Solution,
    excess: Floats | None = None,
) -> None:
    """Warn of extreme columns, a solver that failed, or a c that is suspect."""
    warn_of_extremes(plan, design, excess)
    warn_of_status(plan, solution.status)
    if message := sampling.bound_warning(solution):
        message += f"{plan.or_default}."
    elif sampling.known == "nothing" and solution.status == Status.CONVERGED:
        message = sampling.near_one_warning()
    # Beside the reading of a table, the search costs little.
    is_suspect = plan.c is None and (plan.encoding or sampling.c > SUSPECT_C)
    if is_suspect and not plan.traits & rules.WIDE:
        message = f"{_describe_leak(plan, design, solution)} {message}".strip()
    if message:
        warn(message, ConvergenceWarning)


def _describe_leak(plan: Plan, design: Design, solution: Solution) -> str:
    """A warning's text about a column that leaks the label and raises c; or empty."""
    if (leak := find_leak(design, solution.theta)) is None:
        return ""
    data = plan.data
    if (basis := design.source.view.basis) is None:
        name = data.column_name(leak.column)
    else:
        terms = [t._replace(column=data.kept.outer(t.column)) for t in basis.terms]
        name = repr(term_names(terms, data.schema)[leak.column])
    return (
        f"Column {name} of X has values that {leak.share:.1%} of the labeled rows "
        "hold, and no unlabeled one. That alone can set the label frequency c, which "
        f"came out as {frequency(solution.theta):.2f}: of the likeliest other rows, "
        f"only {leak.elsewhere:.0%} are labeled. If the column leaks the label, as a "
        "treatment does after a diagnosis, drop it."
    )


def warn_of_status(plan: Plan, status: Status) -> None:
    if status != Status.CONVERGED:
        has_C = not plan.traits & rules.SMOOTH
        advice = _ADVICE[status].format(
            limit="max_iter" + ", max_inner_iter" * bool(plan.traits & rules.JOINT),
            or_C=", or lower C" * has_C,
            or_solver=", lower C, or try another solver" * has_C,
        )
        warn(f"{plan.request.model} {advice}", ConvergenceWarning)


def warn_of_extremes(plan: Plan, design: Design, excess: Floats | None = None) -> None:
    """Warn of a column on which a few rows can decide the fit."""
    excess = find_outliers(design) if excess is None else excess
    if (ratio := excess.max()) > _EXTREME:
        column = plan.data.column_name(int(np.argmax(excess)))
        warn(
            f"Column {column} of X has "
            f"extreme values: its standard deviation is {ratio:,.0f} times its typical "
            "spread. A few rows can then decide the fit, or hide the column's effect. "
            "Remove any codes for missing values, and cap the column or take its log."
        )


def _warn_if_contradicted(plan: Plan, test: ScoreTest, solution: Solution) -> None:
    """Warn if the score test rejects a given c or prior. c = 1 asks for plain logistic
    regression, so it is not questioned."""
    least = max(_CONTRADICTING_ERRORS * test.error, _CONTRADICTING_STEP)
    given = not plan.traits & rules.C_ESTIMATOR and not is_on_bound(solution.theta)
    step = min(test.step, MAX_LOG_C - solution.theta[LOG_C])
    if given and solution.status == Status.CONVERGED and abs(step) > least:
        name = plan.request.argument
        higher = (step > 0) == (name == "label_frequency")
        warn(
            f"The data contradict {name}={plan.request.value}: they favour a "
            f"{'higher' if higher else 'lower'} value, by "
            f"{abs(step) / test.error:.0f} standard errors. Check it, and compare "
            "a fit without it. If it is right, P(y=1|x) is not logistic in these "
            "features, or labels are not given at random."
        )


def warn_if_vague(
    sampling: Sampling, uncertainty: Uncertainty, solution: Solution
) -> None:
    """Warn of a wide interval, unless a given range or c on its bound implies it."""
    estimated = sampling.known == "nothing" and solution.status == Status.CONVERGED
    if not estimated or uncertainty.kind == "undefined" or is_on_bound(solution.theta):
        return
    if ends := sampling.vague_interval(uncertainty):
        warn(
            f"The data say little about the {sampling.estimand}: its 95% interval is "
            f"{ends[0]:.2g} to {ends[1]:.2g}. The ranking of rows is little affected, "
            "but the probabilities and the number of hidden positives are as "
            f"uncertain. Supply {sampling.arguments} if you can.",
            UncertainFrequencyWarning,
        )

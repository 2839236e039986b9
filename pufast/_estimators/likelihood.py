"""What the linear model and the smooth one do once their likelihood is fitted."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from sklearn.utils.metadata_routing import MetadataRouter

from pufast._design.design import Design
from pufast._estimators.diagnostics import diagnose, warn_if_contradicted, warn_if_vague
from pufast._estimators.knowledge import Knowledge
from pufast._estimators.labelling import LabellingMixin, LabelTerms
from pufast._estimators.metadata import RouterMixin
from pufast._estimators.survey import Survey
from pufast._inference.sandwich import make_robust
from pufast._inference.uncertainty import Estimate, Uncertainty
from pufast._solvers.result import Solution, Status
from pufast._theta import frequency
from pufast._validation.problem import Problem


class Given(NamedTuple):
    """The checked arguments of a fit. c is None unless it is known."""

    problem: Problem
    knowledge: Knowledge
    survey: Survey | None
    c: float | None


class LikelihoodMixin(RouterMixin, LabellingMixin):
    """Call `_conclude`."""

    label_frequency: Any
    robust = False
    __metadata_request__fit: ClassVar = {"groups": None}

    def get_metadata_routing(self) -> MetadataRouter:
        """Unless a request is set, a robust model asks for groups, and no other."""
        router = super().get_metadata_routing()
        requests = dict(router)["$self_request"].router.fit
        if requests.requests.get("groups") is None:
            requests.add_request(param="groups", alias=bool(self.robust))
        return router

    def _conclude(
        self,
        given: Given,
        design: Design,
        found: Estimate,
        terms: LabelTerms,
        store: Callable[[Estimate], None],
    ) -> None:
        """`store` keeps the model's own attributes, and last of all `classes_`."""
        problem, knowledge, survey, c = given
        solution = found.solution
        sampling = knowledge.sampling(c or frequency(solution.theta), design.share)
        diagnose(self, problem, design, knowledge, sampling, solution, found.excess)
        if survey is not None:
            found = make_robust(found, survey.clusters)
        about_c, uncertainty = found.about_c or found.uncertainty, found.uncertainty
        if reason := self._lacks_intervals(knowledge, solution):
            uncertainty = Uncertainty.undefined(reason)
        uncertainty = sampling.to_population(uncertainty, found.local)
        if found.about_c is not None:
            uncertainty = uncertainty.with_frequency_of(found.about_c)
        found = found._replace(uncertainty=uncertainty)

        self._sampling, self._unlabeled_shift = sampling, found.unlabeled_shift
        self.risk_ = solution.risk
        self._store_labelling(design, found, terms)
        self._store_uncertainty(design, uncertainty, knowledge.known)
        self._store_survey(
            survey, design.weight / (uncertainty.weight or design.weight)
        )
        store(found)
        warn_if_contradicted(knowledge, found.score_test, solution)
        warn_if_vague(knowledge, sampling, about_c, solution)

    def _store_survey(self, survey: Survey | None, design_effect: float) -> None:
        self._survey = {} if survey is None else survey.record(design_effect)
        if survey is not None:  # by the caller's weights, and not the scaled ones
            self._total_weight = float(survey.strata[1].sum())
            self._labeled_share = float(survey.strata[1, 1] / self._total_weight)

    def _lacks_intervals(self, knowledge: Knowledge, solution: Solution) -> str | None:
        if solution.status != Status.CONVERGED:
            return "the fit did not converge. Follow its warning, and fit again"
        if knowledge.is_estimator:
            return (
                "c came from another estimator, whose error is not known. Leave "
                "label_frequency as None, or give it as a number"
            )
        return None

    def _uses_groups(self) -> bool:
        return bool(self.robust) or hasattr(self.label_frequency, "fit")

"""`robust=True`: weights are sampling weights, and groups are clusters."""

from typing import Any, NamedTuple

import numpy as np

from pufast._estimators.knowledge import Knowledge
from pufast._selection.groups import check_groups
from pufast._types import Floats, Indices
from pufast._validation.groups import encode_groups
from pufast._validation.problem import Problem
from pufast._warnings import warn

_FEW_CLUSTERS = 20


class Survey(NamedTuple):
    """The rows as the caller gave them."""

    strata: Floats  # see `tally_strata`
    weighted: bool
    clusters: Indices | None
    n_clusters: int  # that have weight

    def record(self, design_effect: float) -> dict[str, Any]:
        """What a fitted model keeps."""
        return {
            "rows": int(self.strata[0].sum()),
            "labeled": int(self.strata[0, 1]),
            "clusters": self.n_clusters,
            "weighted": self.weighted,
            "design_effect": design_effect,
        }


def check_survey(
    problem: Problem, robust: bool, knowledge: Knowledge
) -> tuple[Problem, Survey | None]:
    """Weights are scaled to Kish's effective number of rows, by which a prior or
    penalty is then weighed. Case-control samples are scaled each on its own."""
    groups = problem.metadata.get("groups")
    if not robust:
        if groups is not None and not knowledge.is_estimator:
            raise ValueError(
                "groups mark clusters of rows, which only robust=True allows for. Set "
                "it, or leave groups out."
            )
        return problem, None
    strata = problem.strata()
    clusters, count = (None, 0) if groups is None else _check_clusters(problem, groups)
    survey = Survey(strata, problem.weight is not None, clusters, count)
    if not survey.weighted:
        return problem, survey
    totals = survey.strata[1:]
    if not knowledge.is_pooled:
        totals = np.tile(totals.sum(axis=1, keepdims=True), 2)
    return problem.rescaled(totals[0] / totals[1]), survey


def _check_clusters(problem: Problem, groups: Any) -> tuple[Indices, int]:
    values = check_groups(problem.gather("groups", groups), problem.n_rows)
    codes = encode_groups(values)[1]
    count = int(np.count_nonzero(np.bincount(codes, problem.has_weight())))
    if count < 2:
        raise ValueError(
            "groups puts every row in one cluster, which leaves nothing to measure the "
            "error by. Pass finer groups, or none."
        )
    if count < _FEW_CLUSTERS:
        warn(
            f"groups has only {count} clusters. With fewer than about "
            f"{_FEW_CLUSTERS}, robust intervals are too narrow."
        )
    return codes, count

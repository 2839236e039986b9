"""Uneven labelling, weights and clusters: coverage, and ranking on real labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score
from tqdm.auto import tqdm

from bench.data.natural import ACCESS, CONDITIONS, load_raw, load_survey
from bench.data.tasks import Floats, Labels
from bench.report import markdown, run_parts
from pufast import (
    AuditedClassifier,
    PULogisticRegression,
    PUSmoothClassifier,
    coef_table,
    count_hidden,
    draw_audit,
)

CLUSTERS, CLUSTER_SIZE = 80, 50
SLOPES, INTERCEPT = np.array([1.5, -1.0, 1.0]), -0.5
UNINSURED, INSURED = 0.3, 0.7  # the shares of cases that are diagnosed
WEIGHT_SIGMA = 0.8
# Of the latent normal draws: the part of their variance that a cluster shares.
FEATURE_SHARE, OUTCOME_SHARE = 0.5, 0.05
AUDITED = 200


class Study(NamedTuple):
    X: Floats  # the last column is 1 for the insured
    s: Labels
    y: Labels
    weight: Floats | None
    clusters: Labels | None


def simulate(seed: int, weighted: bool, clustered: bool) -> Study:
    """Insurance decides who is diagnosed, and not who is ill.

    Clusters share part of each draw, and yet each row follows the model.
    """
    rng = np.random.default_rng(seed)
    clusters = np.repeat(np.arange(CLUSTERS), CLUSTER_SIZE)

    def normal(shared: float) -> Floats:
        shared *= clustered
        own, common = rng.normal(size=len(clusters)), rng.normal(size=CLUSTERS)
        return np.sqrt(1 - shared) * own + np.sqrt(shared) * common[clusters]

    X = np.column_stack([normal(FEATURE_SHARE) for _ in SLOPES])
    insured = ndtr(normal(FEATURE_SHARE)) < 0.6
    y = ndtr(normal(OUTCOME_SHARE)) < expit(X @ SLOPES + INTERCEPT)
    s = y & (ndtr(normal(OUTCOME_SHARE)) < np.where(insured, INSURED, UNINSURED))
    return Study(
        np.column_stack([X, insured]),
        s.astype(np.int64),
        y.astype(np.int64),
        rng.lognormal(9, WEIGHT_SIGMA, len(y)) if weighted else None,
        clusters if clustered else None,
    )


def _covers(table: dict[str, np.ndarray], truth: np.ndarray) -> float:
    low, high = table["low"][: len(truth)], table["high"][: len(truth)]
    return float(np.mean((low <= truth) & (truth <= high)))


def hits(model: Any, study: Study) -> list[float]:
    """For the slopes, the labelling effect, c, and the counts by insurance."""
    X, s, y, weight, clusters = study
    if weight is not None and not model.robust:
        weight = weight / weight.mean()
    model.fit(X, s, weight, groups=clusters if model.robust else None)
    hidden = np.bincount(
        X[:, -1].astype(int), (y - s) * (1 if weight is None else weight)
    )
    low, high = model.label_frequency_interval()
    return [
        _covers(coef_table(model), SLOPES) if hasattr(model, "coef_") else np.nan,
        _covers(
            coef_table(model, labelling=True), np.diff(logit([UNINSURED, INSURED]))
        ),
        low <= 0.4 * UNINSURED + 0.6 * INSURED <= high,
        _covers(count_hidden(model, X, s, by=X[:, -1], sample_weight=weight), hidden),
    ]


def coverage(_: Path, runs: int) -> str:
    designs = {
        "simple": (False, False),
        "weights": (True, False),
        "clusters": (False, True),
        "both": (True, True),
    }
    options: dict[str, Any] = {"label_features": [-1]}
    models = {
        "linear": PULogisticRegression(**options),
        "linear, robust": PULogisticRegression(robust=True, **options),
        "`C=np.inf`, robust": PULogisticRegression(np.inf, robust=True, **options),
        "smooth, robust": PUSmoothClassifier(robust=True, **options),
    }
    rows = []
    for design, kind in designs.items():
        for name, model in models.items():
            count = max(runs // 5, 1) if name.startswith("smooth") else runs
            seeds = tqdm(range(count), f"{design}: {name}", leave=False)
            shares = np.mean([hits(model, simulate(k, *kind)) for k in seeds], axis=0)
            cells = (
                "" if np.isnan(share) else f"{100 * share:.1f}" for share in shares
            )
            rows.append([design, name, *cells])
    return markdown(["rows", "model", "slopes", "labelling", "c", "counts"], rows)


def rankings(model: Any, X: Any, s: Labels, y: Labels, draws: int) -> list[float]:
    """The AUC among unlabeled rows: without `label_features`, with, and audited."""
    hidden = s == 0
    even = clone(model).set_params(label_features=None)
    found = [
        roc_auc_score(y[hidden], each.fit(X, s).decision_function(X)[hidden])
        for each in (even, model)
    ]
    audited = []
    for seed in range(draws):
        drawn = draw_audit(model, X, s, AUDITED, random_state=seed)
        second = AuditedClassifier(FrozenEstimator(model))
        second.fit(X, s, audit=np.where(drawn > 0, y, np.nan), audit_weight=drawn)
        rest = hidden & (drawn == 0)
        audited.append(
            roc_auc_score(y[rest], second.predict_unlabeled_proba(X)[rest, 1])
        )
    return [*found, np.mean(audited)]


def natural(data: Path, runs: int) -> str:
    found = {}
    for condition in tqdm(CONDITIONS, "real labels"):
        survey, raw = load_survey(data, condition), load_raw(data, condition)[1]
        linear = PULogisticRegression(label_features=survey.access)
        smooth = PUSmoothClassifier(label_features=ACCESS)
        found[condition] = [
            *rankings(linear, survey.X, survey.s, survey.y, runs),
            *rankings(smooth, raw, survey.s, survey.y, runs),
        ]
    found["**mean**"] = np.mean([*found.values()], axis=0).tolist()
    steps = "`label_features`", "and an audit"
    rows = ([name, *(f"{area:.3f}" for area in row)] for name, row in found.items())
    return markdown(["AUC", "linear", *steps, "smooth", *steps], rows)


def main(argv: Sequence[str] | None = None) -> None:
    parts = {"coverage": (coverage, 1000), "natural": (natural, 30)}
    run_parts("bench.accuracy.labelling", __doc__, parts, argv)


if __name__ == "__main__":
    main()

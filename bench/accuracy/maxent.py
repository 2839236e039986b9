"""The smooth model against Maxent, on presence-only records and a separate survey."""

from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from tqdm.auto import tqdm

from bench.accuracy.species import load_region
from bench.report import markdown, run_parts
from pufast import PUSmoothClassifier

REGIONS = {"swi": "Switzerland", "nz": "New Zealand", "flora": "Blue Mountains"}
BACKGROUND_SITES = 10_000  # Maxent's usual number
NOT_HABITAT = ["coord_x", "coord_y"]


def timed_area(
    model: Any, seen: pd.DataFrame, sites: pd.DataFrame, survey: Any
) -> list[float]:
    """The AUC on the survey's sites and their classes, and the seconds of the fit."""
    X, s = pd.concat([seen, sites]), np.repeat([1, 0], [len(seen), len(sites)])
    start = perf_counter()
    model.fit(X, s)
    seconds = perf_counter() - start
    is_ours = isinstance(model, PUSmoothClassifier)
    score = model.decision_function(survey[0]) if is_ours else model.predict(survey[0])
    return [roc_auc_score(survey[1], score), seconds]


def run_region(data: Path, region: str, step: int, pooled: bool) -> np.ndarray:
    """For every so many species, `timed_area` of the smooth model and then of its
    rival: Maxent, or if `pooled` itself against the records of all species."""
    presence, background, survey = load_region(data, region)
    columns = background.columns.drop(NOT_HABITAT, errors="ignore")
    size = min(BACKGROUND_SITES, len(background))
    sites, found = background.sample(size, random_state=0)[columns], []
    for species, seen in tqdm([*presence.groupby("species")][::step], REGIONS[region]):
        truth = survey[columns], survey[species]
        model = PUSmoothClassifier(sampling="case-control")
        ours = timed_area(model, seen[columns], sites, truth)
        if pooled:
            others = presence[columns].drop_duplicates()
            found.append(ours + timed_area(model, seen[columns], others, truth))
        else:
            from elapid import MaxentModel

            found.append(ours + timed_area(MaxentModel(), seen[columns], sites, truth))
    return np.array(found)


def _row(name: str, found: np.ndarray) -> list[str]:
    ours, our_time, theirs, their_time = found.T
    gain = ours - theirs
    return [
        name,
        f"{ours.mean():.4f}",
        f"{theirs.mean():.4f}",
        f"{gain.mean():+.4f} ± {gain.std() / np.sqrt(max(len(gain) - 1, 1)):.4f}",
        f"{np.count_nonzero(gain > 0)} of {len(gain)}",
        f"{our_time.mean():.2f} s",
        f"{their_time.sum() / our_time.sum():.1f}×",
    ]


def maxent(data: Path, step: int) -> str:
    found = {name: run_region(data, key, step, False) for key, name in REGIONS.items()}
    found["**all**"] = np.vstack([*found.values()])
    head = [
        "region",
        "smooth",
        "Maxent",
        "difference",
        "species won",
        "a fit",
        "faster by",
    ]
    return markdown(head, (_row(*item) for item in found.items()))


def background(data: Path, step: int) -> str:
    rows = (
        _row(REGIONS[key], run_region(data, key, step, True))[:3]
        for key in ("swi", "nz")
    )
    return markdown(["background", "random sites", "all species' records"], rows)


def main(argv: Sequence[str] | None = None) -> None:
    description = f"{__doc__} --runs N takes every Nth species."
    parts = {"maxent": (maxent, 1), "background": (background, 1)}
    run_parts("bench.accuracy.maxent", description, parts, argv)


if __name__ == "__main__":
    main()

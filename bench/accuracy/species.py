"""Fit presence-only species records, and rank the sites of a separate survey."""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from tqdm.auto import tqdm

from bench.data.tasks import DEFAULT_DATA
from pufast import PULogisticRegression, UncertainFrequencyWarning

REGIONS = {"swi": "Switzerland", "nz": "New Zealand"}
COLUMNS = ("pufast", "balanced", "difference", "species won", "vague priors")

Tables = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]


def load_region(data: Path, region: str) -> Tables:
    """The presences, the background sites and the survey."""
    stem = f"disdat_{region}" if region in REGIONS else region
    presence, background, survey = (
        pd.read_csv(data / "real_pu" / f"{stem}_{part}.csv.gz")
        for part in ("presence", "background", "test")
    )
    return presence, background, survey


def run_species(tables: Tables, squares: bool) -> Iterator[list[float]]:
    """For each species: both models' survey AUC, and whether its prior is vague."""
    presence, background, survey = tables
    scaler = StandardScaler().fit(background)

    def features(table: pd.DataFrame) -> np.ndarray:
        X = scaler.transform(table[background.columns])
        return np.hstack([X, X**2]) if squares else X

    sites, surveyed = features(background), features(survey)
    for species, seen in presence.groupby("species"):
        X = np.vstack([features(seen), sites])
        s = np.arange(len(X)) < len(seen)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UncertainFrequencyWarning)
            model = PULogisticRegression(sampling="case-control").fit(X, s)
        vague = any(each.category is UncertainFrequencyWarning for each in caught)
        balanced = LogisticRegression(class_weight="balanced", max_iter=1000).fit(X, s)
        scores = [each.decision_function(surveyed) for each in (model, balanced)]
        yield [*(roc_auc_score(survey[species], score) for score in scores), vague]


def summarise(found: list[list[float]]) -> list[str]:
    """A cell for each of `COLUMNS`."""
    ours, theirs, vague = np.transpose(found)
    gain = ours - theirs
    return [
        f"{ours.mean():.4f}",
        f"{theirs.mean():.4f}",
        f"{gain.mean():+.4f} ± {gain.std(ddof=1) / np.sqrt(len(gain)):.4f}",
        f"{np.count_nonzero(gain > 0)} of {len(gain)}",
        f"{vague.sum():.0f}",
    ]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.accuracy.species", description=__doc__
    )
    add = parser.add_argument
    add("--data", type=Path, default=DEFAULT_DATA, metavar="DIR", help="the data")
    add("--regions", nargs="+", choices=REGIONS, default=[*REGIONS])
    arguments = parser.parse_args(argv)
    try:
        regions = {key: load_region(arguments.data, key) for key in arguments.regions}
    except FileNotFoundError as error:
        raise SystemExit(
            f"{error.filename} is missing. Point --data at the folder that holds "
            "real_pu/; bench/README.md describes the files."
        ) from None
    rows = [["region", "features", *COLUMNS], ["---"] * (2 + len(COLUMNS))]
    for (key, tables), squares in product(regions.items(), (False, True)):
        names = [REGIONS[key], "with squares" if squares else "linear"]
        tasks, count = run_species(tables, squares), tables[0]["species"].nunique()
        found = [*tqdm(tasks, ", ".join(names), count, unit=" species")]
        rows.append([*names, *summarise(found)])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()

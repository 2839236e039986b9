"""Model where a species lives from its sightings and random background sites."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from pufast import PUSmoothClassifier


def simulate() -> tuple[pd.DataFrame, pd.DataFrame]:
    """1,000 sightings of a tree that likes mild, wet places, and 5,000 random sites."""
    rng = np.random.default_rng(0)
    sites = pd.DataFrame(
        rng.normal([8, 1200, 15], [3, 300, 5], (20_000, 3)),
        columns=["temperature", "rainfall", "slope"],
    )
    chance = expit(
        0.007 * sites["rainfall"] - 0.3 * (sites["temperature"] - 8) ** 2 - 7.5
    )
    print(f"Simulated data, with the species at {chance.mean():.0%} of sites.")
    occupied = sites[rng.random(len(sites)) < chance]
    return occupied.tail(1000), sites.head(5000)


def read(path: Path, encoding: str) -> pd.DataFrame:
    table = pd.read_csv(path, encoding=encoding, skipinitialspace=True)
    table = table.rename(columns=str.strip).dropna(how="all")
    if table.empty:
        raise ValueError(f"{path} holds no rows.")
    return table.dropna(how="all", axis="columns")


def select(
    sightings: pd.DataFrame, background: pd.DataFrame, species: str | None
) -> pd.DataFrame:
    """One species' sightings, with the background's columns."""
    if missing := [name for name in background if name not in sightings]:
        raise ValueError(
            f"The sightings lack the background's columns {missing}. Both files need "
            "a header on the first line, and commas between the columns."
        )
    names = sightings.get("species", pd.Series(dtype=str)).astype(str).str.strip()
    if species is not None or names.nunique() > 1:
        if not (names == species).any():
            listed = ", ".join(names.dropna().unique()) or "(no column named species)"
            raise ValueError(f"Set --species to one of: {listed}")
        sightings = sightings[names == species]
    return sightings[background.columns]


def report(
    sightings: pd.DataFrame, background: pd.DataFrame, prevalence: float | None
) -> None:
    X = pd.concat([sightings, background])
    s = np.arange(len(X)) < len(sightings)
    model = PUSmoothClassifier(sampling="case-control", class_prior=prevalence)
    print(model.fit(X, s).summary())
    suitable = model.predict(background).mean()
    print(f"\nMore likely present than not at {suitable:.0%} of the background sites.")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sightings", nargs="?", type=Path, help="a CSV file, one row a sighting")
    add("background", nargs="?", type=Path, help="a CSV file of features alone")
    add("--species", help="which one, if the sightings have a species column")
    add("--prevalence", type=float, help="the share of sites occupied, if known")
    add("--encoding", default="utf-8", help="of the files (default: UTF-8)")
    arguments = parser.parse_args(argv)
    paths = arguments.sightings, arguments.background
    if paths.count(None) == 1:
        parser.error("give both paths, or neither")
    try:
        seen, background = (
            simulate()
            if None in paths
            else (read(p, arguments.encoding) for p in paths)
        )
        seen = select(seen, background, arguments.species)
        report(seen, background, arguments.prevalence)
    except UnicodeError as error:
        parser.error(f"{error}. Set --encoding, such as cp1252 or utf-16.")
    except (OSError, LookupError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()

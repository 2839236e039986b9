"""Tables with real labels, such as diagnoses, whose true classes are known too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from bench.data.tasks import Floats, Labels

CONDITIONS = "diabetes", "cholesterol", "prediabetes", "overweight"
NOT_FEATURES = "id", "seqn", "cycle", "weight", "stratum", "psu", "s", "y"
ACCESS = "insured", "usual_place", "visits", "hospital_stay"  # to care
AGE_BANDS = 35, 50, 65


@dataclass(frozen=True)
class Survey:
    X: Floats
    s: Labels  # diagnosed
    y: Labels  # diagnosed, or found by the survey's own test
    weight: Floats  # with a mean of 1
    groups: dict[str, np.ndarray]
    access: Sequence[int] = ()  # the columns of X that come from `ACCESS`


def locate(data: Path, condition: str) -> Path:
    return data / "natural" / f"nhanes_{condition}_2007_2012.csv.gz"


@cache
def load_raw(data: Path, condition: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The whole table, and its features as they come."""
    return (table := pd.read_csv(locate(data, condition))), features_of(table)


def features_of(table: pd.DataFrame) -> pd.DataFrame:
    tests = [name for name in table if name.startswith(("gold_", "meta_"))]  # give y
    return table.drop(columns=[*NOT_FEATURES, *tests], errors="ignore")


def natural_tables(data: Path) -> Iterator[tuple[str, pd.DataFrame, Labels, Labels]]:
    """Each table's name, raw features, labels and classes."""
    if not (paths := sorted((data / "natural").glob("*.csv.gz"))):
        raise FileNotFoundError(f"{data / 'natural'} has no tables")
    for path in paths:
        table, name = pd.read_csv(path), path.name.removesuffix(".csv.gz")
        yield name, features_of(table), table["s"].to_numpy(), table["y"].to_numpy()


@cache
def load_survey(data: Path, condition: str) -> Survey:
    """Text columns are one-hot coded, and gaps in numbers filled with the median."""
    table, features = load_raw(data, condition)
    features = features.fillna(features.median(numeric_only=True))
    groups = {
        "race": table["race"].to_numpy(str),
        "sex": table["sex"].to_numpy(str),
        "insurance": table["insured"].fillna("no").to_numpy(str),
        "age": np.digitize(table["age"], AGE_BANDS),
    }
    coded = pd.get_dummies(features)
    return Survey(
        coded.to_numpy(np.float64),
        table["s"].to_numpy(),
        table["y"].to_numpy(),
        (table["weight"] / table["weight"].mean()).to_numpy(),
        groups,
        [j for j, name in enumerate(coded) if name.startswith(ACCESS)],
    )

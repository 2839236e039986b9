"""Health-survey tables whose labels are real diagnoses, and whose classes are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from bench.data.tasks import Floats, Labels

CONDITIONS = "diabetes", "cholesterol", "prediabetes", "overweight"
NOT_FEATURES = "seqn", "cycle", "weight", "stratum", "psu", "s", "y"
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
    table = pd.read_csv(locate(data, condition))
    tests = [name for name in table if name.startswith("gold_")]  # they define y
    return table, table.drop(columns=[*NOT_FEATURES, *tests])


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

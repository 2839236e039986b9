"""Columns that give labels away, and estimates of c near 1."""

import warnings

import numpy as np
import pandas as pd
import pytest
from raw_tables import both_models, strict
from scipy import sparse

from pufast import PULogisticRegression
from pufast.datasets import make_pu_classification, make_pu_table

pytestmark = strict
X, S, Y = make_pu_table(4000, random_state=1)
TREATED = (S == 1) & (np.random.default_rng(0).random(len(S)) < 0.1)
LEAKS = {
    "treated": X.assign(treated=TREATED),
    "dose": X.assign(dose=TREATED * X["age"]),
    "region = ward": X.assign(region=X["region"].mask(TREATED, "ward")),
    "first|second": X.assign(
        first=TREATED & X["member"], second=TREATED & ~X["member"]
    ),
    "seen": X.assign(seen=X["joined"].where(TREATED)),
}


@both_models
@pytest.mark.parametrize("name", LEAKS)
def test_a_column_that_sets_c_is_named(kind, name):
    with pytest.warns(
        UserWarning, match=f"'({name})' of X has values .* can set the label"
    ):
        kind().fit(LEAKS[name], S)


@pytest.mark.parametrize("n", [5000, 200_000])
@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_a_column_of_a_matrix_is_named(store, n):
    rows, s, _ = make_pu_classification(n, 4, label_frequency=0.4, random_state=0)
    rows = np.column_stack([rows, s * (np.arange(n) % 8 == 0)])
    with pytest.warns(UserWarning, match="Column 4 of X has values that 1[0-5]"):
        PULogisticRegression().fit(store(rows), s)


@both_models
@pytest.mark.parametrize("c", [0.85, 1.0])
def test_a_high_c_is_no_leak(kind, c):
    rows, s, _ = make_pu_classification(20_000, 2, label_frequency=c, random_state=0)
    with warnings.catch_warnings(record=True, action="always") as caught:
        kind().fit(rows, s)
    messages = " ".join(str(each.message) for each in caught)
    assert "has values" not in messages
    assert ("relabeled or dropped" in messages) == (c == 1)


@both_models
def test_a_leak_in_case_control_samples_is_named(kind):
    with pytest.warns(UserWarning, match="'treated' of X has values"):
        kind(sampling="case-control").fit(LEAKS["treated"], S)


def test_a_leak_that_only_raises_c_is_named():
    rows, s, _ = make_pu_classification(20_000, 5, label_frequency=0.4, random_state=1)
    table = pd.DataFrame(rows).assign(
        ward=np.where(s & (np.arange(len(s)) % 60 == 0), "a", "b")
    )
    with pytest.warns(UserWarning, match="'ward = a' of X has values"):
        assert PULogisticRegression().fit(table, s).label_frequency_ < 0.8

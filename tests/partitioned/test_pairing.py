"""Each row of a Dask X meets its own label, weight and group, or the caller is told."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pufast import (
    AuditedClassifier,
    PULogisticRegression,
    count_hidden,
    draw_audit,
    gains,
)
from pufast.datasets import make_pu_classification

dask = pytest.importorskip("dask")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

N, ABC = 600, ["a", "b", "c"]
X, S, Y = make_pu_classification(N, 3, random_state=0)
IDS = np.random.default_rng(0).permutation(N)
FRAME = pd.DataFrame(X, columns=ABC).assign(s=S, id=IDS, tie=IDS % 5)
MIXED = FRAME.set_index(IDS + 10)
REMEDY = "one Dask DataFrame, persist it"


def fit(*data):
    return PULogisticRegression(1.0, label_frequency=0.5).fit(*data)


MODEL = fit(FRAME[ABC], S)


def assert_right_fit(*data):
    assert_allclose(fit(*data).coef_, MODEL.coef_, rtol=1e-5)


def lazy(frame=FRAME):
    return dd.from_pandas(frame, 2)


def merged():
    return lazy(FRAME[[*ABC, "id"]]).merge(lazy(FRAME[["id", "s"]]), on="id")


@pytest.mark.parametrize("reorder", [merged, lambda: lazy().set_index("tie")])
def test_a_shuffle_that_no_index_can_vouch_for_is_refused(reorder):
    table = reorder()
    for rows, y in [
        (table[ABC].persist(), table["s"]),
        (table[ABC], table["s"].persist()),
    ]:
        with pytest.raises(ValueError, match=f"X and y .*{REMEDY}"):
            fit(rows, y)
    with pytest.warns(UserWarning, match=f"computed apart.*{REMEDY}"):
        fit(table[ABC].persist(), table["s"].persist())
    table = table.persist()
    assert_right_fit(table[ABC], table["s"])


@pytest.mark.parametrize(
    "reorder", [lambda: lazy().shuffle("tie"), lambda: lazy().sort_values("tie")]
)
def test_an_index_shows_whether_a_shuffle_parted_the_rows(reorder):
    table = reorder()
    try:
        assert_right_fit(table[ABC].persist(), table["s"])
    except ValueError as error:
        refusal = str(error)
    else:  # the shuffle happened to repeat itself
        refusal = REMEDY
    assert REMEDY in refusal


def test_a_sort_without_ties_is_taken():
    table = lazy().set_index("id")
    assert_right_fit(table[ABC].persist(), table["s"])
    table = lazy().sort_values("a").reset_index(drop=True)
    with pytest.warns(UserWarning, match="shuffle"):
        assert count_hidden(MODEL, table[ABC], table["s"])["hidden"] == pytest.approx(
            count_hidden(MODEL, FRAME[ABC], S)["hidden"]
        )


def test_an_array_after_a_shuffle_has_no_index_to_vouch_for_it():
    table = lazy().set_index("id")
    with pytest.warns(UserWarning, match=f"shuffle.*{REMEDY}"):
        assert_right_fit(table[ABC].values.persist(), table["s"].values)


SORTED = lazy(MIXED)
ROWS, LABELS = SORTED[ABC], SORTED["s"]


@pytest.mark.parametrize("wrap", [lambda c: c, lambda c: dd.from_pandas(c, 2, False)])
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("y", lambda c: fit(ROWS, c)),
        ("y", lambda c: MODEL.score(ROWS, c)),
        ("y", lambda c: gains(MODEL, ROWS, c)),
        ("y", lambda c: draw_audit(MODEL, ROWS, c, 10)),
        ("sample_weight", lambda c: fit(ROWS, LABELS, c + 1)),
        ("by", lambda c: count_hidden(MODEL, ROWS, LABELS, by=c)),
        ("audit", lambda c: AuditedClassifier(MODEL).fit(ROWS, LABELS, audit=c)),
    ],
)
def test_the_same_index_in_another_order_is_refused(name, call, wrap):
    with pytest.raises(ValueError, match=f"X and {name} .* different orders.*{REMEDY}"):
        call(wrap(MIXED["s"]))


def test_rows_that_from_pandas_sorted_beside_labels_without_an_index():
    with pytest.warns(UserWarning, match="from_pandas sorted"):
        fit(ROWS, S)
    assert_right_fit(ROWS, MIXED["s"].sort_index())
    assert_right_fit(dd.from_pandas(MIXED, 2, sort=False)[ABC], S)


def test_a_default_index_is_matched_by_position():
    rows = dd.from_pandas(FRAME.set_index(IDS), 2, sort=False)[ABC]
    with pytest.warns(UserWarning, match="different orders"):
        assert_right_fit(rows, pd.Series(S))


@pytest.mark.parametrize("labels", [S, 2 * S - 1, np.where(S, "yes", "no")])
def test_a_random_step_is_refused_in_any_input(labels):
    rng = np.random.default_rng(0)
    rows, y = da.from_array(X, (200, -1)), da.from_array(labels, 200)
    model = fit(X, labels)
    for name, data in [
        ("X", (rows.map_blocks(rng.permutation, meta=X[:0]), y)),
        ("y", (rows, y.map_blocks(rng.permutation, meta=labels[:0]))),
    ]:
        for call in fit, model.score, lambda *data: count_hidden(model, *data):
            with pytest.raises(ValueError, match=f"of {name} differ each time"):
                call(*data)


def test_each_files_columns_are_read_by_name(tmp_path):
    FRAME[:400].to_csv(tmp_path / "0.csv", columns=ABC, index=False)
    FRAME[400:].to_csv(tmp_path / "1.csv", columns=["b", "a", "c"], index=False)
    rows, frame = dd.read_csv(tmp_path / "*.csv"), FRAME[ABC]
    assert_right_fit(rows, FRAME["s"])
    assert MODEL.score(rows, S) == pytest.approx(MODEL.score(frame, S))
    audited = AuditedClassifier(MODEL).fit(rows, S, audit=Y)
    for model in MODEL, audited:
        assert_allclose(model.predict_proba(rows).compute(), model.predict_proba(frame))
    FRAME[400:].to_csv(tmp_path / "1.csv", columns=["b", "id", "c"], index=False)
    with pytest.raises(ValueError, match="lacks the column 'a'"):
        fit(dd.read_csv(tmp_path / "*.csv"), S)

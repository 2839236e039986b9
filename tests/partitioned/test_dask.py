"""Dask input gives the fit of the same rows in memory, or is refused by name."""

import pickle
import subprocess
import sys
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import pufast
from pufast import JointClassifier, PULogisticRegression, kernels, metrics
from pufast._data.data import read
from pufast._design.strata import sample_rows
from pufast.datasets import make_pu_classification

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")

N = 3000
UNEVEN = (0, 700, 1, 0, 1299, 1000, 0)
X, S, _ = make_pu_classification(N, 4, correlation=0.3, random_state=0)
ORDER = np.argsort(S, kind="stable")  # the first partitions have no labeled row
X, S = X[ORDER] * [1, 10, 0.1, 1] + [0, 5, 0, -3], S[ORDER]
W = np.random.default_rng(0).exponential(size=N) * (np.arange(N) > 700)
FRAME = pd.DataFrame(X, columns=list("abcd"))
METHODS = [
    "decision_function",
    "predict",
    "predict_proba",
    "predict_log_proba",
    "predict_label_proba",
    "predict_unlabeled_proba",
]
MODELS = {
    "auto": PULogisticRegression(),
    "ridge": PULogisticRegression(C=10.0),
    "unpenalised": PULogisticRegression(C=np.inf),
    "known c": PULogisticRegression(label_frequency=0.5),
    "known prior": PULogisticRegression(C=1.0, class_prior=0.5),
    "no intercept": PULogisticRegression(C=1.0, fit_intercept=False),
    "case-control": PULogisticRegression(sampling="case-control", class_prior=0.4),
    "cccp": JointClassifier("cccp", C=1.0),
    "mm": JointClassifier("mm", C=1.0),
    "lbfgs": JointClassifier("lbfgs", C=1.0),
}


def chunked(array, rows=UNEVEN):
    return da.from_array(array, chunks=(rows, *array.shape[1:]))


def assert_same_fit(found, expected, tol=1e-7):
    for name in "coef_", "intercept_", "label_frequency_", "class_prior_", "risk_":
        assert_allclose(getattr(found, name), getattr(expected, name), tol, tol)
    assert_array_equal(found.classes_, expected.classes_)
    assert found.converged_


@pytest.fixture
def no_computing():
    def refuse(*args, **kwargs):
        raise AssertionError("Dask input was computed")

    with dask.config.set(scheduler=refuse):
        yield


@pytest.mark.parametrize("weight", [None, W], ids=["plain", "weighted"])
@pytest.mark.parametrize("name", MODELS)
def test_the_fit_is_that_in_memory(name, weight):
    expected = clone(MODELS[name]).fit(X, S, weight)
    lazy_weight = None if weight is None else chunked(weight, 1100)
    found = clone(MODELS[name]).fit(chunked(X), chunked(S, 800), lazy_weight)
    assert_same_fit(found, expected, 1e-5)
    assert b"dask" not in pickle.dumps(found)
    if isinstance(found, PULogisticRegression):
        for interval in "coef", "label_frequency", "class_prior":
            ends = [getattr(m, f"{interval}_interval")() for m in (found, expected)]
            assert_allclose(*ends, rtol=1e-5)


def unknown_sizes(array):
    lazy = chunked(np.concatenate([array, array]), 900)
    return lazy[da.arange(2 * N, chunks=900) < N]


@pytest.mark.parametrize(
    "make",
    [
        lambda: (chunked(X), S, W),
        lambda: (chunked(X), list(S), pd.Series(W)),
        lambda: (chunked(X), chunked(S), chunked(W)),
        lambda: (chunked(X, 45), chunked(S, 1000), chunked(W, 70)),
        lambda: (da.from_array(np.asfortranarray(X), (500, 3)), chunked(S, N), W),
        lambda: (unknown_sizes(X), chunked(S), unknown_sizes(W)),
        lambda: (chunked(X), unknown_sizes(S), W),
        lambda: (dd.from_pandas(FRAME, 3), dd.from_pandas(pd.Series(S), 5), W),
        lambda: (dd.from_pandas(FRAME.astype("Float64"), 3), chunked(S), chunked(W)),
    ],
)
def test_any_partitioning(make):
    model = PULogisticRegression(C=1.0, label_frequency=0.5)
    assert_same_fit(clone(model).fit(*make()), model.fit(X, S, W))


def test_a_filtered_frame_with_text_labels():
    frame = FRAME.assign(s=np.where(S, "yes", "no"), w=W, n=np.arange(N) % 3)
    lazy = dd.from_pandas(frame, 6)
    frame, lazy = (f[(f.w > 0) & (f.a < 2)] for f in (frame, lazy))
    columns = ["a", "b", "c", "d", "n"]
    found, expected = (
        PULogisticRegression(C=1.0).fit(f[columns], f.s, f.w) for f in (lazy, frame)
    )
    assert_same_fit(found, expected)
    assert list(found.feature_names_in_) == columns
    predicted = found.predict(lazy[columns]).compute()
    assert_array_equal(predicted, expected.predict(frame[columns]))
    with pytest.raises(ValueError, match="feature names"):
        found.predict(lazy[columns[::-1]])


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_other_types_and_one_weight_for_all(dtype):
    rows, model = (10 * X).astype(dtype), PULogisticRegression(C=0.01)
    found = clone(model).fit(chunked(rows), chunked(S == 1), 2.5)
    assert_same_fit(found, model.fit(rows, S == 1, 2.5))


def test_wide_data_with_a_numeric_c():
    rows, s, _ = make_pu_classification(300, 1001, random_state=0)
    model = PULogisticRegression(C=0.01, label_frequency=0.5)
    assert_same_fit(clone(model).fit(chunked(rows, 170), s), model.fit(rows, s), 1e-5)


@pytest.mark.parametrize("C", [1.0, "auto"])
def test_large_data_start_from_a_subsample(C):
    rows, s, _ = make_pu_classification(100_000, 8, random_state=1)
    order = np.argsort(s, kind="stable")
    rows, s, weight = rows[order], s[order], np.linspace(0, 2, len(s))
    lazy = chunked(rows, (40_000, 2, 0, 39_998, 20_000))
    found = PULogisticRegression(C).fit(lazy, s, weight)
    assert_same_fit(found, PULogisticRegression(C).fit(rows, s, weight), 1e-4)
    assert found.n_iter_ <= 4


@pytest.mark.parametrize("share", [0.002, 0.3, 0.9])
@pytest.mark.parametrize("size", [7, 500, 9000])
def test_partitions_sample_the_rows_of_the_whole(share, size):
    rng = np.random.default_rng(0)
    labeled = rng.random(5000) < share
    edges = [0, *np.sort(rng.integers(5000, size=40)).tolist(), 5000]
    total, parts = (5000, int(labeled.sum())), []
    for start, stop in pairwise(edges):
        before = start, int(labeled[:start].sum())
        parts.append(start + sample_rows(labeled[start:stop], size, before, total))
    assert_array_equal(np.concatenate(parts), sample_rows(labeled, size))


def test_moments_of_timestamps_and_constant_columns():
    rows = np.column_stack([1.7e15 + np.arange(N), np.full(N, 0.1), np.full(N, 1e9)])
    rows[:700, 2] = 7  # differs only where the weight is 0
    weight = np.ceil(W)
    moments = read(chunked(rows, 70), S, weight).design(True, 1).moments
    counts = [int(w) for w in weight]
    mean = Fraction(sum(w * k for k, w in enumerate(counts)), sum(counts))
    variance = sum(w * (k - mean) ** 2 for k, w in enumerate(counts)) / sum(counts)
    assert_allclose(moments.variance, [float(variance), 0, 0], rtol=1e-13)
    assert_array_equal(moments.mean, [1.7e15 + float(mean), 0.1, 1e9])


def test_the_bits_do_not_depend_on_the_scheduler():
    fits = []
    for scheduler in "synchronous", "threads":
        with dask.config.set(scheduler=scheduler):
            fits.append(
                PULogisticRegression(label_frequency=0.5).fit(chunked(X, 80), S)
            )
    assert_same_fit(*fits, tol=0)


@pytest.mark.parametrize("sampling", ["single", "case-control"])
@pytest.mark.parametrize("frame", [False, True])
def test_predictions_and_score(frame, sampling):
    rows, lazy = (FRAME, dd.from_pandas(FRAME, 4)) if frame else (X, chunked(X))
    model = PULogisticRegression(C=1.0, class_prior=0.5, sampling=sampling).fit(rows, S)
    for y, weight in (S, None), (chunked(S, 999), chunked(W, 500)):
        expected = model.score(rows, S, None if weight is None else W)
        assert model.score(lazy, y, weight) == pytest.approx(expected, rel=1e-12)
    pairs = [(getattr(model, m)(lazy), getattr(model, m)(rows)) for m in METHODS]
    model.set_params(class_prior=0.9).fit(rows, 5 - S)  # must not reach lazy results
    for found, expected in pairs:
        assert (found.dtype, found.shape[1:]) == (expected.dtype, expected.shape[1:])
        assert_allclose(found.compute(), expected, rtol=1e-11)


def test_predictions_are_lazy(no_computing):
    model = JointClassifier().fit(X, S)
    for method in METHODS:
        assert getattr(model, method)(chunked(X)).chunks[0] == UNEVEN
    with pytest.raises(ValueError, match="X has 3 features"):
        model.predict(chunked(X[:, :3]))


@pytest.mark.parametrize(
    ("value", "problem"),
    [(np.nan, "contains NaN"), (np.inf, "contains infinity"), (1e150, "has a scale")],
)
@pytest.mark.parametrize("row", [0, 700, 2500])
def test_a_bad_entry_names_its_column(row, value, problem):
    rows = X.copy()
    rows[row, 2] = value
    with pytest.raises(ValueError, match=f"Column 2 of X {problem}"):
        PULogisticRegression().fit(chunked(rows), S)
    frame = dd.from_pandas(pd.DataFrame(rows, columns=FRAME.columns), 4)
    with pytest.raises(ValueError, match=f"Column 'c' of X {problem}"):
        JointClassifier().fit(frame, S)


def test_nan_is_found_without_weight_and_in_predictions():
    rows = X.copy()
    rows[5, 1] = np.nan
    with pytest.raises(ValueError, match="Column 1 of X contains NaN"):
        PULogisticRegression().fit(chunked(rows), S, W)
    lazy = PULogisticRegression().fit(X, S).predict(chunked(rows))
    with pytest.raises(ValueError, match="X contains NaN"):
        lazy.compute()


@pytest.mark.parametrize(
    ("rows", "y", "weight", "message"),
    [
        (X, S[1:], None, "inconsistent numbers of samples: 3000 and 2999"),
        (X, 0 * S, None, "no labeled row"),
        (X, S + (np.arange(N) < 500) * 2, None, "Only binary"),
        (X, X[:, 0], None, "y is continuous"),
        (X, np.where(S, 1, np.nan), None, "y contains NaN"),
        (X, S, W[1:], "sample_weight"),
        (X, S, -W, "negative entries"),
        (X, S, np.where(S, np.nan, 1), "sample_weight contains NaN"),
        (X, S, 0 * W, "Every sample_weight is zero"),
        (X, S, 1 - S, "No labeled row has a sample_weight"),
        (X, S, X, "sample_weight has"),
        (X[:, 0], S, None, "two dimensions"),
        (X[:0], S[:0], None, "no rows"),
        (X[:, :0], S, None, "no columns"),
    ],
)
@pytest.mark.parametrize("lazy", [False, True])
def test_bad_input(rows, y, weight, message, lazy):
    if lazy:
        y, weight = chunked(y, 500), None if weight is None else chunked(weight, 500)
    with pytest.raises(ValueError, match=message):
        PULogisticRegression().fit(chunked(rows, 900), y, weight)


def test_a_column_of_text_is_named():
    with pytest.raises(ValueError, match="Column 'e' of X is not numeric"):
        PULogisticRegression().fit(dd.from_pandas(FRAME.assign(e="x"), 2), S)


def test_partitions_that_change_are_refused():
    rng = np.random.default_rng(0)
    for change in rng.permutation, lambda part: part + rng.random():
        rows = chunked(X, 1000).map_blocks(change, meta=X[:0])
        with pytest.raises(ValueError, match="differ each time"):
            PULogisticRegression().fit(rows, S)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (PULogisticRegression(C=1.0, l1_ratio=0.5), "l1_ratio > 0"),
        (pufast.PUSmoothClassifier(label_frequency=pufast.TIcE()), "label_frequency"),
        (PULogisticRegression(1, label_frequency=pufast.TIcE()), "label_frequency"),
        (JointClassifier(label_frequency=pufast.TIcE()), "label_frequency"),
        (JointClassifier("dccp"), 'solver="dccp"'),
        (pufast.LeeLiuClassifier(), "LeeLiuClassifier"),
        (pufast.WeightedLogisticRegression(), "WeightedLogisticRegression"),
        (pufast.ElkanNoto(), "ElkanNoto"),
        (pufast.TIcE(), "TIcE"),
        (pufast.TopBin(), "TopBin"),
    ],
)
def test_other_fits_refuse_by_name(model, named, no_computing):
    with pytest.raises(TypeError, match=f"X is a Dask Array, which .*{named}"):
        model.fit(da.ones((N, 1001)), S)


@pytest.mark.parametrize(
    "call",
    [
        lambda: PULogisticRegression().fit(X, chunked(S)),
        lambda: PULogisticRegression().fit(X, S, chunked(W)),
        lambda: PULogisticRegression().fit(dask.delayed(X), S),
        lambda: PULogisticRegression().fit(chunked(X).map_blocks(sparse.csr_array), S),
        lambda: pufast.LeeLiuClassifier(Cs=1.0).fit(X, S).score(chunked(X), S),
        lambda: metrics.lee_liu_score(chunked(S), S),
        lambda: kernels.risk(chunked(X), S, np.zeros(4), 0.0, 0.5),
    ],
)
def test_other_calls_refuse(call, no_computing):
    with pytest.raises(TypeError, match="Dask"):
        call()


def test_dask_is_not_imported_without_dask_input():
    script = """
import sys, pufast, pufast.datasets
X, s, _ = pufast.datasets.make_pu_classification(2000, random_state=0)
for model in pufast.PULogisticRegression(), pufast.JointClassifier():
    model.fit(X, s).predict(X), model.score(X, s)
assert not {"dask", "distributed"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)

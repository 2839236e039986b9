"""Dense inputs on which PU and logistic-regression libraries are known to fail."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from classifiers import with_params
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.preprocessing import scale

from pufast import PULogisticRegression, WeightedLogisticRegression
from pufast.datasets import hide_labels, make_pu_classification

# The weighted baseline's own estimate of c is too low on most data, and it says so.
pytestmark = pytest.mark.filterwarnings(
    "error", "ignore:The loss of Weighted", "ignore:numpy.isfortran"
)  # which SciPy calls

NAMES = ["age", "income", "visits"]
FRAMES = {
    "pandas": pd.DataFrame,
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "polars": pl.DataFrame,
}
every_frame = pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)


def fitted_probabilities(classifier, X, s):
    return clone(classifier).fit(X, s).predict_proba(X)


def assert_probabilities(model, X):
    """Whatever probabilities the model offers are two columns that sum to 1."""
    for method in "predict_proba", "predict_label_proba", "predict_unlabeled_proba":
        if hasattr(model, method):
            probabilities = getattr(model, method)(X)
            assert probabilities.shape == (len(X), 2)
            assert np.all((probabilities >= 0) & (probabilities <= 1))
            assert_allclose(probabilities.sum(axis=1), 1)


def separated_classes():
    y = np.arange(600) % 2
    X = np.random.default_rng(0).normal(size=(600, 2)) + 8 * y[:, np.newaxis]
    return X, hide_labels(y, 0.3, random_state=0), y


def named_columns(X):
    """Floats, integers and booleans."""
    columns = X[:, 0], np.round(3 * X[:, 1]).astype(int), X[:, 2] > 0
    return dict(zip(NAMES, columns, strict=True))


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def test_well_separated_classes(classifier):
    X, s, y = separated_classes()
    classifier.fit(X, s)
    assert_probabilities(classifier, np.vstack([X, 1e4 * X, -1e4 * X]))
    assert np.mean(classifier.predict(X) == y) > 0.95


def test_a_row_gets_the_same_probability_alone_and_in_a_batch(classifier, sample):
    X, s, _ = sample
    batch = classifier.fit(X, s).predict_proba(X)
    alone = [classifier.predict_proba(row[np.newaxis])[0] for row in X[:20]]
    assert_allclose(alone, batch[:20], rtol=1e-12)


@pytest.mark.parametrize("order", [1, -1], ids=["labeled last", "labeled first"])
def test_five_labeled_rows_among_600(classifier, order):
    warnings.simplefilter("ignore", ConvergenceWarning)  # c may end on its bound
    warnings.filterwarnings("ignore", "The data say little")
    for seed in range(5):
        X, _, y = make_pu_classification(600, 3, random_state=seed)
        s = (np.cumsum(y) <= 5) * y
        rows = np.argsort(s)[::order]
        scores = classifier.fit(X[rows], s[rows]).decision_function(X)
        assert_probabilities(classifier, X)
        assert scores[s == 1].mean() > scores[s == 0].mean()


def test_the_order_of_rows_does_not_matter(classifier, sample):
    X, s, _ = sample
    rows = np.argsort(s)
    expected = fitted_probabilities(classifier, X, s)
    found = classifier.fit(X[rows], s[rows]).predict_proba(X)
    assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("container", [np.array, list, pd.Series, pl.Series])
@pytest.mark.parametrize(
    "coding", [(0, 1), (-1, 1), (False, True), (0.0, 1.0), ("no", "yes")], ids=str
)
def test_any_coding_of_the_labels(classifier, sample, coding, container):
    X, s, _ = sample
    plain = clone(classifier).fit(X, s)
    labels = container([coding[flag] for flag in s])
    classifier.fit(X, labels)
    assert_array_equal(classifier.predict_proba(X), plain.predict_proba(X))
    assert classifier.score(X, labels) == plain.score(X, s)
    predicted = classifier.predict(X).tolist()
    assert predicted == [coding[flag] for flag in plain.predict(X)]
    assert type(predicted[0]) is type(coding[0])


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category", "object"])
def test_labels_in_a_pandas_type(classifier, sample, dtype):
    X, s, _ = sample
    found = fitted_probabilities(classifier, X, pd.Series(s).astype(dtype))
    assert_array_equal(found, fitted_probabilities(classifier, X, s))


@pytest.mark.parametrize(
    ("now", "spread"),
    [(1.7e9, 3e7), (1.7e9, 60), (1.7e18, 3e16)],
    ids=["years", "minutes", "nanoseconds"],
)
def test_a_timestamp_column_acts_as_if_standardised(classifier, sample, now, spread):
    X, s, _ = sample
    with_params(classifier, C=np.inf)
    if isinstance(classifier, WeightedLogisticRegression):
        classifier.set_params(label_frequency=0.7)  # or it has no minimum
    stamped = np.column_stack([now + spread * X[:, 0], X[:, 1:]])
    standard = np.column_stack([scale(X[:, 0]), X[:, 1:]])
    assert_allclose(
        fitted_probabilities(classifier, stamped, s),
        fitted_probabilities(classifier, standard, s),
        atol=1e-4,
    )


@every_frame
def test_a_frame_gives_the_array_result_and_keeps_its_names(classifier, sample, frame):
    X, s, _ = sample
    columns = named_columns(X)
    expected = fitted_probabilities(classifier, np.column_stack([*columns.values()]), s)
    classifier.fit(frame(columns), s)
    assert classifier.feature_names_in_.tolist() == NAMES
    assert_allclose(classifier.predict_proba(frame(columns)), expected, atol=1e-6)
    with pytest.raises(ValueError, match="same order"):
        classifier.predict(frame(columns)[NAMES[::-1]])


def takes_tables(classifier):
    inner = getattr(classifier, "estimator", classifier)
    return isinstance(inner, PULogisticRegression)


@every_frame
def test_a_text_column_is_read_or_named(classifier, sample, frame):
    X, s, _ = sample
    columns = named_columns(X) | {"city": ["Łódź", "Lyon"] * (len(X) // 2)}
    if takes_tables(classifier):
        assert_probabilities(classifier.fit(frame(columns), s), frame(columns))
        return
    with pytest.raises(ValueError, match=r"'city'.*OneHotEncoder"):
        classifier.fit(frame(columns), s)


@every_frame
def test_a_gap_in_a_frame_is_read_or_named(classifier, sample, frame):
    X, s, _ = sample
    columns = named_columns(X) | {"score": [None, *range(len(X) - 1)]}
    if takes_tables(classifier):
        assert_probabilities(classifier.fit(frame(columns), s), frame(columns))
        return
    with pytest.raises(ValueError, match=r"(?s)(?=.*'score')(?=.*NaN).*SimpleImputer"):
        classifier.fit(frame(columns), s)


ARRAYS = {
    "float32": lambda X: X.astype(np.float32),
    "float32 fortran": lambda X: X.astype(np.float32, order="F"),
    "float16": lambda X: X.astype(np.float16),
    "int64": lambda X: np.round(4 * X).astype(np.int64),
    "uint8": lambda X: np.round(4 * X + 20).astype(np.uint8),
    "bool": lambda X: np.column_stack([cut < X for cut in (-1, 0, 1)]),
    "big-endian": lambda X: X.astype(">f8"),
    "fortran": np.asfortranarray,
    "strided rows": lambda X: np.repeat(X, 2, axis=0)[::2],
    "strided columns": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "negative strides": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "list": np.ndarray.tolist,
}


@pytest.mark.parametrize("convert", ARRAYS.values(), ids=ARRAYS)
def test_any_type_and_layout_gives_the_float64_result(classifier, sample, convert):
    X, s, _ = sample
    given = convert(X)
    plain = np.array(given, dtype=np.float64, order="C")
    found = fitted_probabilities(classifier, given, read_only(s))
    assert_allclose(found, fitted_probabilities(classifier, plain, s), atol=1e-6)
    assert_array_equal(given, plain, err_msg="the caller's X was changed")


@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "NaN.*SimpleImputer"), (np.inf, "infinity.*cap"), (-np.inf, "infinity")],
)
def test_features_that_are_not_finite(classifier, sample, value, message):
    X, s, _ = sample
    fitted = clone(classifier).fit(X, s)
    X[-1, 1] = value
    with pytest.raises(ValueError, match=message):
        classifier.fit(X, s)
    with pytest.raises(ValueError, match=message):
        fitted.predict_proba(X)


BAD_LABELS = {
    "none labeled": (np.zeros_like, "no labeled row.*Pass both"),
    "all labeled": (np.ones_like, "no unlabeled row.*Pass both"),
    "three labels": (lambda s: np.arange(len(s)) % 3, "3 distinct labels.*Give"),
    "NaN for unlabeled": (lambda s: np.where(s, 1, np.nan), "NaN.*Give"),
    "None for unlabeled": (lambda s: np.where(s, "yes", None), "missing.*Give"),
    "too few": (lambda s: s[1:], "800 and 799"),
}


@pytest.mark.parametrize(("spoil", "message"), BAD_LABELS.values(), ids=BAD_LABELS)
def test_bad_labels(classifier, sample, spoil, message):
    X, s, _ = sample
    with pytest.raises(ValueError, match=message):
        classifier.fit(X, spoil(s))


BAD_WEIGHTS = {
    "negative": (lambda s: s - 0.5, "negative.*Use 0"),
    "NaN": (lambda s: np.where(s, 1, np.nan), "NaN.*Use 0"),
    "all zero": (np.zeros_like, "zero.*Give"),
    "none on labeled rows": (lambda s: 1 - s, "No labeled row.*Give"),
    "none on unlabeled rows": (lambda s: s, "No unlabeled row.*Give"),
}


@pytest.mark.parametrize(("weigh", "message"), BAD_WEIGHTS.values(), ids=BAD_WEIGHTS)
def test_bad_weights(classifier, sample, weigh, message):
    X, s, _ = sample
    with pytest.raises(ValueError, match=message):
        classifier.fit(X, s, sample_weight=weigh(s))


def test_one_iteration_is_not_called_convergence(classifier, sample):
    X, s, _ = sample
    assert classifier.fit(X, s).converged_
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        with_params(classifier, max_iter=1).fit(X, s)
    assert not classifier.converged_
    assert caught[0].filename == __file__
    assert_probabilities(classifier, X)


def test_coefficients_that_run_off(classifier):
    X, s, _ = separated_classes()
    with pytest.warns(ConvergenceWarning, match="run off.*finite C"):
        with_params(classifier, C=np.inf).fit(X, s)
    assert not classifier.converged_
    assert_probabilities(classifier, X)


def test_label_frequency_on_its_bound(classifier):
    if isinstance(classifier, WeightedLogisticRegression):
        pytest.skip("its c comes from another estimator")
    X, _, y = separated_classes()
    with pytest.warns(ConvergenceWarning, match="bound.*supply label_frequency"):
        with_params(classifier, C=1.0, label_frequency=None).fit(X, y)
    assert classifier.converged_
    assert classifier.label_frequency_ == pytest.approx(1)
    assert_probabilities(classifier, X)


def test_the_same_data_twice_gives_identical_results(classifier):
    X, s, _ = make_pu_classification(20_000, random_state=0)
    first = classifier.fit(X, s).predict_proba(X)
    assert_array_equal(classifier.fit(X.copy(), s).predict_proba(X), first)
    assert_array_equal(fitted_probabilities(classifier, X, s), first)


def test_a_failed_refit_leaves_no_model_under_the_new_names(classifier, sample):
    pandas = pytest.importorskip("pandas")
    X, s, _ = sample
    frame = pandas.DataFrame(X, columns=list("abc"))
    classifier.fit(frame, s)
    with pytest.raises(ValueError, match="one class"):
        classifier.fit(frame[list("bac")], np.zeros(len(s)))
    with pytest.raises(NotFittedError):
        classifier.predict(frame[list("bac")])


def test_labels_that_sort_the_wrong_way_are_pointed_out(classifier, sample):
    X, s, _ = sample
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        classifier.fit(X, np.where(s, "positive", "unlabeled"))
    assert "pass y == 'positive'" in str(caught[0].message)

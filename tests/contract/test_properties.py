"""What holds for any input. `make sanitize` runs this file to find bad reads."""

import numpy as np
import pytest
import reference
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from strategies import DENSE, examples, samples, tampered_matrices, to_dense

import pufast
from pufast import kernels

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

BASE = pufast.PULogisticRegression(1.0, label_frequency=1.0)
ESTIMATORS = {
    "auto": pufast.PULogisticRegression(),
    "ridge": pufast.PULogisticRegression(1.0),
    "unpenalised": pufast.PULogisticRegression(np.inf, fit_intercept=False),
    "lasso": pufast.PULogisticRegression(1.0, 0.9, max_iter=20),
    "case-control": pufast.PULogisticRegression(sampling="case-control"),
    "labelling": pufast.PULogisticRegression(label_features=[0], robust=True),
    "labelling, ridge": pufast.PULogisticRegression(
        1.0, sampling="case-control", label_features=[-1]
    ),
    "cv": pufast.PULogisticRegressionCV(3, cv=2, eps=0.1, max_iter=20),
    **{
        solver: pufast.JointClassifier(solver, max_iter=8, max_inner_iter=8)
        for solver in ("cccp", "mm", "lbfgs")
    },
    "weighted": pufast.WeightedLogisticRegression(max_iter=20),
    "lee-liu": pufast.LeeLiuClassifier([0.1, 10], cv=2),
    "calibrated": pufast.PUCalibratedClassifier(BASE, cv=2),
    "audited": pufast.AuditedClassifier(BASE),
    "elkan-noto": pufast.ElkanNoto(),
    "tice": pufast.TIcE(n_folds=2, max_splits=10),
    "top-bin": pufast.TopBin(BASE, cv=2),
}
SMOOTH = {
    "plain": pufast.PUSmoothClassifier(),
    "codes": pufast.PUSmoothClassifier(categorical_features=[0], robust=True),
    "labelling": pufast.PUSmoothClassifier(label_features=[0]),
}
WIDE = ["auto", "ridge", "lasso", "cccp"]
KERNELS = {
    name: getattr(kernels, name) for name in kernels.__all__ if name != "irls"
} | {
    "irls": lambda X, s, coef, intercept, c, **options: kernels.irls(
        X, s, coef=coef, intercept=intercept, C=c, max_iter=10, **options
    )
}
every_estimator = pytest.mark.parametrize("name", ESTIMATORS)
frequencies = st.sampled_from([1.0, 0.999, 0.5, 0.01, 1e-6])
threads = st.integers(1, 3)

# A refusal must be pufast's own, which names the input, and not a dependency's.
CAUSES = "X|sample_weight|coef|intercept|labeled row|scores"


def test_every_public_estimator_is_tried():
    public = [getattr(pufast, name) for name in pufast.__all__]
    classes = {
        k for k in public if isinstance(k, type) and issubclass(k, BaseEstimator)
    }
    assert classes == {
        type(model) for model in (*ESTIMATORS.values(), *SMOOTH.values())
    }


@examples(150)
@given(samples(), st.floats(-3, 3), frequencies, threads)
def test_sums_match_numpy(data, intercept, c, n_threads):
    X, theta = to_dense(data.X), np.append(data.coef, [intercept, c])
    arguments = data.X, data.s, data.coef, intercept, c
    options = {"sample_weight": data.weight, "n_threads": n_threads}
    expected = (
        reference.risk(X, data.s, theta, data.weight),
        *reference.derivatives(X, data.s, theta, data.weight),
    )
    for found in (
        [kernels.risk(*arguments, **options)],
        kernels.risk_gradient(*arguments, **options),
        kernels.risk_gradient_hessian(*arguments, **options),
    ):
        for ours, theirs in zip(found, expected, strict=False):
            assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9)
    A = reference.with_ones(X)
    q = expit(A @ theta[:-1] + (np.log1p(-c) if c < 1 else -np.inf))
    assert_allclose(
        kernels.cccp_linear_term(*arguments, **options),
        np.average(~data.s * q * A.T, axis=1, weights=data.weight),
        atol=1e-12,
    )


@examples(60)
@given(samples(least=1), frequencies)
def test_no_c_beats_the_optimal_label_frequency(data, start):
    X, s, weight = to_dense(data.X), data.s, data.weight
    best = kernels.optimal_label_frequency(
        data.X, s, data.coef, 0, start, sample_weight=weight
    )
    risks = [
        reference.risk(X, s, np.append(data.coef, [0, c]), weight)
        for c in (best, 0.999 * best, min(1.001 * best, 1), start)
    ]
    assert risks[0] <= min(risks) + 1e-10


@examples(60)
@given(samples(least=1), st.sampled_from([0.01, 1, 100]))
def test_irls_ends_where_the_gradient_is_zero(data, C):
    X, s, weight = to_dense(data.X), data.s, data.weight
    coef, intercept, converged = kernels.irls(data.X, s, C=C, sample_weight=weight)
    gradient = reference.derivatives(X, s, np.append(coef, [intercept, 1]), weight)[0]
    gradient[:-2] += coef / (C * (len(X) if weight is None else weight.sum()))
    assert converged
    assert_allclose(gradient[:-1], 0, atol=1e-5)


def refused_by_name(call):
    """The call's result, or None if it raised an error that names its cause."""
    try:
        return call()
    except ValueError as error:
        if not any(cause in str(error) for cause in CAUSES.split("|")):
            raise


@pytest.mark.parametrize("name", KERNELS)
@examples(60)
@given(
    samples(extreme=True),
    st.sampled_from([0, 1, 1e3, 1e150, 1e300]),
    st.sampled_from([0, 40, -750, 750, 1e300]),
    st.sampled_from([1e-99, 0.5, 1 - 1e-16, 1]),
)
def test_a_kernel_answers_extremes_in_finite_numbers_or_refuses(
    name, data, scale, intercept, c
):
    found = refused_by_name(
        lambda: KERNELS[name](
            data.X, data.s, scale * data.coef, intercept, c, sample_weight=data.weight
        )
    )
    if found is not None:
        assert np.isfinite(to_dense(data.X)).all()
        for part in found if isinstance(found, tuple) else [found]:
            assert np.isfinite(part).all()


def fit_and_check(model, data, folder):
    """The fit leaves X alone, gives probabilities, and survives saving."""
    before = to_dense(data.X)
    model = clone(model).fit(data.X, data.s, sample_weight=data.weight)
    assert_array_equal(to_dense(data.X), before)
    assert np.isfinite(before).all() or hasattr(model, "explain")
    assert 0 < getattr(model, "label_frequency_", 1) <= 1
    assert 0 <= getattr(model, "class_prior_", 1) <= 1
    for method in "predict_proba", "predict_label_proba", "predict_unlabeled_proba":
        if hasattr(model, method):
            probabilities = getattr(model, method)(data.X)
            assert probabilities.min() >= 0
            assert_allclose(probabilities.sum(axis=1), 1)
    if hasattr(model, "coef_") or hasattr(model, "explain"):
        pufast.save(model, folder / "model.json")
        loaded = pufast.load(folder / "model.json")
        assert_array_equal(loaded.predict_proba(data.X), model.predict_proba(data.X))
        if hasattr(model, "summary"):
            assert loaded.summary() == model.summary()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@every_estimator
@examples(15)
@given(data=samples(least=2))
def test_an_estimator_fits_any_ordinary_data(name, folder, data):
    assume(data.X.shape[1] > name.startswith("labelling"))
    fit_and_check(ESTIMATORS[name], data, folder)


@pytest.mark.parametrize("name", SMOOTH)
@examples(12)
@given(data=samples(least=2, columns=[2, 3, 9], layouts=DENSE))
def test_the_smooth_model_fits_any_ordinary_data(name, folder, data):
    fit_and_check(SMOOTH[name], data, folder)


@pytest.mark.parametrize("name", SMOOTH)
@examples(15)
@given(data=samples(least=2, extreme=True, columns=[2, 5], layouts=DENSE))
def test_the_smooth_model_fits_extremes_or_refuses(name, folder, data):
    refused_by_name(lambda: fit_and_check(SMOOTH[name], data, folder))


@pytest.mark.parametrize("name", WIDE)
@examples(3)
@given(data=samples(least=2, columns=[1001]))
def test_an_estimator_fits_wide_data(name, folder, data):
    fit_and_check(ESTIMATORS[name], data, folder)


@examples(2)
@given(data=samples(least=2, columns=[2], layouts=DENSE))
def test_dccp_fits_any_ordinary_data(data):
    pytest.importorskip("dccp")
    model = pufast.JointClassifier("dccp", C=1.0, max_iter=1, max_inner_iter=2)
    assert np.isfinite(model.fit(data.X, data.s, data.weight).coef_).all()


@every_estimator
@examples(25)
@given(data=samples(least=2, extreme=True, columns=[1, 2, 5, 9]))
def test_an_estimator_fits_extremes_or_refuses(name, folder, data):
    refused_by_name(lambda: fit_and_check(ESTIMATORS[name], data, folder))


@examples(400)
@given(tampered_matrices(), st.sampled_from([*KERNELS, *ESTIMATORS, "predict"]))
def test_malformed_sparse_structure_is_an_error_or_harmless(X, name):
    s = np.arange(12) % 2
    try:
        if name in KERNELS:
            KERNELS[name](X, s, np.ones(4), 0, 0.5)
        elif name in ESTIMATORS:
            clone(ESTIMATORS[name]).fit(X, s)
        else:
            clone(BASE).fit(np.eye(12, 4), s).predict(X)
    except ValueError as error:
        refusal = str(error)
    else:
        refusal = None
    if refusal is not None:
        assert "malformed" in refusal
    elif X.format in ("csr", "csc", "bsr"):
        X.check_format(full_check=True)

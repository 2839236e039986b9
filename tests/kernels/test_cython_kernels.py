"""Extensions built against `pufast/cython_kernels.pxd`, wherever pufast is."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

import pufast

HERE = Path(__file__).parent
PACKAGE = Path(pufast.__file__).parent
LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "csr": sparse.csr_array,
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A function that imports the test's extension, or the one in the docs."""
    folder = tmp_path_factory.mktemp("extension")
    shutil.copy(HERE / "extension" / "consumer.pyx", folder)
    page = (HERE.parents[1] / "docs/guide/embedding.md").read_text(encoding="utf-8")
    (folder / "descent.pyx").write_text(re.search("(?s)```cython\n(.*?)```", page)[1])
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent), "CFLAGS": "-O0"}
    environment.pop("LD_PRELOAD", None)  # a sanitizer would only slow the compilers
    subprocess.run(
        [sys.executable, "-m", "Cython.Build.Cythonize", "-3", "-i", "-q", "*.pyx"],
        cwd=folder,
        env=environment,
        check=True,
    )

    def load(name):
        path = folder / (name + EXTENSION_SUFFIXES[0])
        spec = importlib.util.spec_from_file_location(name, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return load


@pytest.fixture
def rows(built):
    return built("consumer").Rows()


def data(n=300, p=5, dtype=np.float64):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) * (rng.random((n, p)) < 0.7)
    return X.astype(dtype), rng.random(n) < 0.3, rng.normal(size=p) / np.sqrt(p)


def test_the_declarations_need_nothing_private():
    declarations = (PACKAGE / "cython_kernels.pxd").read_text()
    assert re.findall(r"(?m)^.*cimport.*$|^.*extern.*$", declarations) == [
        "from libc.stdint cimport int32_t, int64_t"
    ]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("n", "p", "c", "weighted"),
    [(1, 1, 0.5, False), (129, 4, 1.0, True), (300, 19, 0.2, True), (999, 3, 0.7, 0)],
)
def test_results_match_numpy(rows, layout, dtype, n, p, c, weighted):
    X, s, coef = data(n, p, dtype)
    weight = np.arange(n) % 3 * 0.7 if weighted else None
    view = rows.csr if layout == "csr" else rows.dense
    assert view(LAYOUTS[layout](X), s, weight) == "ok"
    theta = np.append(coef, [0.3, c])
    expected = reference.derivatives(X, s, theta, weight)

    value, gradient, hessian = np.empty(1), np.empty(p + 2), np.empty((p + 2, p + 2))
    assert rows.risk(coef, 0.3, c, value, gradient, None) == "ok"
    assert_allclose(value, reference.risk(X, s, theta, weight), rtol=1e-12)
    assert_allclose(gradient, expected[0], rtol=1e-10, atol=1e-13)
    assert rows.risk(coef, 0.3, c, None, None, hessian) == "ok"
    assert_allclose(hessian, expected[1], rtol=1e-10, atol=1e-13)

    term, A = np.empty(p + 1), reference.with_ones(X)
    q = expit(A @ theta[:-1] + np.log1p(-c)) if c < 1 else np.zeros(n)
    assert rows.cccp_linear_term(coef, 0.3, c, term) == "ok"
    assert_allclose(term, np.average((~s * q) * A.T, 1, weight), atol=1e-13)


def test_a_call_does_not_wait_for_the_gil(rows):
    X, s, coef = data(3000)
    rows.dense(np.broadcast_to(X[0], (6_000_000, 5)), np.tile(s, 2000))
    assert rows.risk_on_a_c_thread(coef) == "ok"
    assert rows.risk_on_a_c_thread(coef * np.nan) == "not finite"


BAD_ROWS = {
    "no rows": lambda X, s: (X[:0], s),
    "no columns": lambda X, s: (X[:, :0], s),
    "no labels": lambda X, s: (X, None),
    "label 2": lambda X, s: (X, s.astype(np.uint8) * 2),
    "negative weight": lambda X, s: (X, s, s - 0.5),
    "NaN weight": lambda X, s: (X, s, np.where(s, np.nan, 1)),
    "infinite weight": lambda X, s: (X, s, np.where(s, np.inf, 1)),
    "zero weights": lambda X, s: (X, s, s * 0.0),
}


@pytest.mark.parametrize("spoil", BAD_ROWS.values(), ids=BAD_ROWS)
def test_refused_rows_cannot_be_used(rows, spoil):
    X, s, coef = data()
    assert rows.dense(X, s) == "ok"
    assert rows.dense(*spoil(X, s)) == "bad argument"
    assert rows.risk(coef, 0, 0.5, None, None, None) == "bad argument"


@pytest.mark.parametrize(
    ("part", "at", "value"),
    [
        ("indices", 0, -1),
        ("indices", -1, 5),
        ("indices", 1, 0),
        ("indptr", 0, 1),
        ("indptr", 2, 1),
        ("indptr", 1, 10**6),
        ("indptr", -1, 51),
    ],
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_malformed_csr_is_refused(rows, part, at, value, dtype):
    X = sparse.csr_array(np.ones((10, 5), dtype))
    getattr(X, part)[at] = value
    assert rows.csr(X, np.ones(10, bool)) == "bad structure"


def test_a_failed_call_writes_nothing(rows):
    X, s, coef = data()
    out = np.zeros(7)
    rows.dense(X, s)
    for c in 0, 1.5, np.nan:
        assert rows.risk(coef, 0, c, out, out, None) == "bad argument"
    assert rows.risk(None, 0, 0.5, out, out, None) == "bad argument"
    assert rows.cccp_linear_term(coef, 0, 0.5, None) == "bad argument"
    assert rows.risk(coef, np.inf, 0.5, out, out, None) == "not finite"
    for X[7, 2] in np.nan, np.inf, -np.inf:
        assert rows.risk(coef, 0, 0.5, out, None, None) == "not finite"
        assert rows.cccp_linear_term(coef, 0, 0.5, out) == "not finite"
    rows.dense(np.broadcast_to(1.0, (1, 2**59)), s)
    assert rows.risk(coef, 0, 0.5, out, out, None) == "no memory"
    assert not out.any()


def test_the_example_in_the_docs_finds_the_minimum(built):
    X, s, _ = data()
    found = built("descent").descend(X, s.view(np.uint8), 0.8, 2000)
    assert_allclose(found, reference.tight_minimum(X, s, c=0.8).x[:-1], atol=1e-5)

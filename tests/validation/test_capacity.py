"""Work that cannot fit in memory is refused before it starts.

The limit is set low here, so that a missing check costs megabytes and not the machine.
"""

import os
import sys

import numpy as np
import pytest
from scipy import sparse

import pufast
from pufast import PULogisticRegression, kernels
from pufast._data import capacity
from pufast.datasets import make_pu_classification

MODEL = PULogisticRegression(1.0).fit(*make_pu_classification(random_state=0)[:2])


def sliding(n, p):
    """Distinct rows that take no room."""
    values = np.random.default_rng(0).normal(size=n + p - 1)
    return np.lib.stride_tricks.sliding_window_view(values, p), np.arange(n) % 2


def repeated(n, p, dtype=np.float64):
    """X that takes no room, and labels."""
    return np.broadcast_to(np.ones(1, dtype), (n, p)), np.arange(n) % 2


def empty(n, p):
    return sparse.coo_array((n, p)), np.arange(min(n, 100)) % 2


def hessian(p):
    return kernels.risk_gradient_hessian(*empty(4, p), np.zeros(p), 0, 0.5)


TOO_MUCH = {
    "integers": (lambda: MODEL.predict(repeated(10**5, 30, "i1")[0]), "Converting X"),
    "sparse rows": (lambda: MODEL.predict(empty(10**7, 5)[0]), "Converting X"),
    "predictions": (lambda: MODEL.predict(repeated(2 * 10**6, 5)[0]), "Predicting"),
    "sparse columns": (
        lambda: PULogisticRegression().fit(*empty(4, 2 * 10**6)),
        "2,000,000",
    ),
    "filled columns": (
        lambda: PULogisticRegression().fit(
            sparse.csr_array(np.ones((2, 10**5))), [0, 1]
        ),
        "100,000",
    ),
    "dense columns": (
        lambda: pufast.JointClassifier().fit(*repeated(4, 10**4)),
        "hash",
    ),
    "rows": (lambda: pufast.ElkanNoto().fit(*repeated(6 * 10**6, 1)), "Flagging"),
    "kernel": (lambda: kernels.risk(*empty(4, 10**6), 0, 0, 0.5), "features"),
    "Hessian": (lambda: hessian(2000), "Hessian.*risk_gradient"),
    "grid": (lambda: pufast.LeeLiuClassifier(10**6).fit(*repeated(9, 1)), "Lower Cs"),
    "path": (
        lambda: pufast.PULogisticRegressionCV(2000).fit(*repeated(20, 900)),
        "2,000 penalties",
    ),
    "folds": (
        lambda: pufast.LeeLiuClassifier(cv=1000).fit(*repeated(2000, 1)),
        "fewer folds",
    ),
    "fold copies": (
        lambda: pufast.LeeLiuClassifier().fit(*repeated(10**5, 30)),
        "Copy",
    ),
    "wide copies": (lambda: PULogisticRegression().fit(*sliding(2000, 1001)), "Copy"),
    "wrapped copies": (
        lambda: pufast.PUCalibratedClassifier(MODEL, label_frequency=0.9).fit(
            *repeated(10**5, 30)
        ),
        "Copying",
    ),
    "bins": (lambda: pufast.TIcE().fit(*sliding(10**5, 60)), "Binning"),
    "simulation": (lambda: make_pu_classification(10**6), "Simulating"),
}


@pytest.mark.parametrize(("work", "message"), TOO_MUCH.values(), ids=TOO_MUCH)
def test_too_much_is_refused(work, message, monkeypatch):
    monkeypatch.setenv("PUFAST_MEMORY_LIMIT", "1e7")
    with pytest.raises(MemoryError, match=message) as caught:
        work()
    assert "can have 10.0 MB" in str(caught.value)


@pytest.mark.filterwarnings("ignore")
def test_floats_larger_than_memory_are_fitted_in_place(monkeypatch):
    monkeypatch.setenv("PUFAST_MEMORY_LIMIT", "1e7")
    X, s = repeated(10**5, 30)
    assert len(PULogisticRegression(1.0).fit(X, s).predict(X)) == len(X)


@pytest.mark.skipif(sys.platform == "win32", reason="has no limit of its own")
def test_the_machine_sets_the_limit_by_default(monkeypatch):
    monkeypatch.delenv("PUFAST_MEMORY_LIMIT", raising=False)
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with pytest.raises(MemoryError, match="PUFAST_MEMORY_LIMIT"):
        capacity.require_memory(physical + 1, "This", "Do less")
    with pytest.raises(MemoryError, match="Working on"):
        PULogisticRegression().fit(*empty(4, 2**50))


@pytest.mark.parametrize("value", ["16 GB", "0", "nan"])
def test_a_bad_limit_is_named(value, monkeypatch):
    monkeypatch.setenv("PUFAST_MEMORY_LIMIT", value)
    with pytest.raises(ValueError, match="PUFAST_MEMORY_LIMIT must be a number"):
        hessian(2)


@pytest.mark.skipif(sys.platform == "win32", reason="has no limit of its own")
def test_a_containers_limit_counts(tmp_path, monkeypatch):
    files = [tmp_path / name for name in ("unlimited", "limited", "absent")]
    files[0].write_text("max\n")
    files[1].write_text("2000\n")
    monkeypatch.setattr(capacity, "_CONTAINER", files)
    assert capacity._machine_limit.__wrapped__() == 2000

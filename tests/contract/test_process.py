"""How a fit behaves as part of a process: forks, signals, output and imports."""

import select
import signal
import sys
import threading
import warnings
from _thread import interrupt_main
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from classifiers import with_params
from processes import PATIENCE, output, posix_only, python
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

from pufast import JointClassifier

FIT_THEN_FORK = """
X, s, _ = make_pu_classification(100_000, random_state=0)
expected = model.fit(X, s).predict_proba(X[:100])
if os.fork() == 0:
    same = (model.fit(X, s).predict_proba(X[:100]) == expected).all()
    os._exit(0 if same else 1)
print("child's status:", os.wait()[1])
"""

INTERRUPTED_FIT = """
signal.signal(signal.SIGINT, signal.default_int_handler)
X, s, _ = make_pu_classification(200_000, 10, random_state=0)
X[:, 0] += 20 * s
print("ready", flush=True)
try:
    model.fit(X, s)
except KeyboardInterrupt:
    print("interrupted")
model.set_params(tol=1e-4, C=1).fit(*make_pu_classification(random_state=0)[:2])
print("converged:", model.converged_)
"""


@posix_only
def test_a_forked_child_can_fit_after_a_threaded_fit(classifier):
    with python(FIT_THEN_FORK, with_params(classifier, n_threads=2)) as process:
        assert output(process) == ["child's status: 0"]


@posix_only
@pytest.mark.parametrize("solver", ["cccp", "mm"])
def test_ctrl_c_stops_a_compiled_loop_and_leaves_the_model_usable(solver):
    # With c known, the whole fit is one compiled loop; on these separable rows and
    # with no tolerance, it would outlast PATIENCE many times.
    endless = JointClassifier(
        solver, label_frequency=0.5, accelerate=False, tol=0, max_inner_iter=10**9
    )
    with python(INTERRUPTED_FIT, endless) as process:
        assert process.stdout.readline() == b"ready\n"
        assert select.select([process.stdout], [], [], 0.5)[0] == [], "it ended unasked"
        process.send_signal(signal.SIGINT)
        assert output(process) == ["interrupted", "converged: True"]


def test_clarabel_runs_where_ctrl_c_can_abandon_it(sample, monkeypatch):
    pytest.importorskip("dccp")
    from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import CLARABEL

    abandoned = threading.Event()

    def deaf_solve(*_):
        interrupt_main()
        abandoned.wait(PATIENCE)

    monkeypatch.setattr(CLARABEL, "solve_via_data", deaf_solve)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            JointClassifier("dccp").fit(*sample[:2])
    finally:
        signal.signal(signal.SIGINT, before)
        abandoned.set()


def test_lbfgs_restores_the_blas_threads(sample):
    with threadpool_limits(2, user_api="blas"), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        list(pool.map(lambda _: JointClassifier("lbfgs").fit(*sample[:2]), range(9)))
        assert threadpool_info() == before


def test_dccp_on_threads_leaves_the_warning_filters(sample):
    pytest.importorskip("dccp")
    X, s, _ = sample
    model, before = (
        JointClassifier("dccp", C=1.0, label_frequency=0.5),
        [*warnings.filters],
    )
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: clone(model).fit(X[:n], s[:n]), (40, 60, 80)))
    assert warnings.filters == before


def test_verbose_shows_progress_and_changes_nothing(classifier, sample, capfd):
    X, s, _ = sample
    quiet = clone(classifier).fit(X, s)
    assert capfd.readouterr() == ("", "")
    with_params(classifier, verbose=1).fit(X, s)
    out, err = capfd.readouterr()
    assert out == ""
    assert "steps" in err
    assert "risk=" in err
    assert classifier.score(X, s) == quiet.score(X, s)


@pytest.mark.parametrize("missing", ["cvxpy", "dccp"])
def test_dccp_without_its_extra_says_what_to_install(sample, monkeypatch, missing):
    X, s, _ = sample
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(ImportError, match=r"pip install .*\[dccp\]"):
        JointClassifier("dccp").fit(X, s)


@pytest.mark.parametrize("shape", [(30_001, 1), (5_001, 100)])
def test_dccp_refuses_large_data_before_it_loads_cvxpy(shape, monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    with pytest.raises(ValueError, match=r"too large.*cccp"):
        JointClassifier("dccp").fit(np.ones(shape), np.arange(shape[0]) % 2)

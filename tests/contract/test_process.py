"""How a fit behaves as part of a process: forks, signals, output and imports."""

import shutil
import signal
import subprocess
import sys
import threading
import warnings
from _thread import interrupt_main
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import call
from pathlib import Path
from traceback import extract_tb

import numpy as np
import pytest
from classifiers import with_params
from processes import PATIENCE, output, posix_only, python
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

import pufast
from pufast import JointClassifier
from pufast.datasets import make_pu_classification

FIT_THEN_FORK = """
X, s, _ = make_pu_classification(100_000, random_state=0)
expected = model.fit(X, s).predict_proba(X[:100])
if os.fork() == 0:
    same = (model.fit(X, s).predict_proba(X[:100]) == expected).all()
    os._exit(0 if same else 1)
print("child's status:", os.wait()[1])
"""


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@posix_only
def test_a_forked_child_can_fit_after_a_threaded_fit(classifier):
    with python(FIT_THEN_FORK, with_params(classifier, n_threads=2)) as process:
        assert output(process) == ["child's status: 0"]


@pytest.mark.usefixtures("ctrl_c")
@pytest.mark.parametrize("solver", ["cccp", "mm"])
def test_ctrl_c_stops_a_compiled_loop_and_leaves_the_model_usable(
    solver, sample, monkeypatch
):
    """The loop looks for signals after so much work, and not after so much time."""
    module = sys.modules[JointClassifier.__module__]

    class Interrupted(getattr(module, solver.upper())):
        def solve(self, start):
            # No Python code runs between these calls, so only the loop can notice.
            return [*map(call, [interrupt_main, partial(super().solve, start)])][1]

    X, s, _ = make_pu_classification(200_000, 10, random_state=0)
    model = JointClassifier(solver, label_frequency=0.5, accelerate=False, tol=0)
    with monkeypatch.context() as patch:
        patch.setattr(module, solver.upper(), Interrupted)
        with pytest.raises(KeyboardInterrupt) as caught:
            model.fit(X, s)
    assert extract_tb(caught.tb)[-1].name.endswith("poll_signals")
    assert model.set_params(tol=1e-4, C=1).fit(*sample[:2]).converged_


@pytest.mark.usefixtures("ctrl_c")
def test_clarabel_runs_where_ctrl_c_can_abandon_it(sample, monkeypatch):
    pytest.importorskip("dccp")
    from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import CLARABEL

    abandoned = threading.Event()

    def deaf_solve(*_):
        interrupt_main()
        abandoned.wait(PATIENCE)

    monkeypatch.setattr(CLARABEL, "solve_via_data", deaf_solve)
    try:
        with pytest.raises(KeyboardInterrupt):
            JointClassifier("dccp").fit(*sample[:2])
    finally:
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
        JointClassifier("dccp").fit(np.eye(*shape), np.arange(shape[0]) % 2)


def test_a_source_folder_that_hides_the_installed_package_says_so(tmp_path):
    compiled = shutil.ignore_patterns("*.so", "*.pyd", "*.c", "__pycache__")
    shutil.copytree(Path(pufast.__file__).parent, tmp_path / "pufast", ignore=compiled)
    command = [sys.executable, "-c", "import pufast"]
    found = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "ImportError: This copy of pufast is not compiled" in found.stderr

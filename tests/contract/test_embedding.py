"""pufast inside another program: its threads, their limits, and what import does."""

import json
import linecache
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from joblib import cpu_count
from numpy.testing import assert_array_equal
from sklearn.base import clone

import pufast
from pufast import JointClassifier, PULogisticRegression, kernels
from pufast.datasets import make_pu_classification

PATIENCE = 60  # seconds; it catches a hang, and is no measure of speed

needs_threads = pytest.mark.skipif(
    not (pufast.show_config("dicts")["openmp"] and sys.platform == "linux"),
    reason="needs OpenMP, and Linux to count threads",
)

# OpenMP keeps a team's threads, so those that a fit started can be counted after it.
COUNTING = """
import json, os
from pufast import PULogisticRegression, show_config
from pufast.datasets import make_pu_classification

def threads_used(**parameters):
    X, s, _ = make_pu_classification(100_000, random_state=0)
    before = len(os.listdir("/proc/self/task"))
    PULogisticRegression(C=1.0, **parameters).fit(X, s)
    return len(os.listdir("/proc/self/task")) - before + 1
"""

# The parent starts OpenMP's teams, in the system's library and in scikit-learn's.
FORKS = f"""
import ctypes, os, signal
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

X = np.random.default_rng(0).normal(size=(20_000, 5))
s = X[:, 0] > X[::-1, 1] + 1
boosting = HistGradientBoostingClassifier(max_iter=2).fit(X[:500], s[:500])
idle = ctypes.CDLL(None).getpid
ctypes.CDLL("libgomp.so.1").GOMP_parallel(idle, None, 2, 0)

def status_of_child():
    if os.fork() == 0:
        signal.alarm({PATIENCE})
        import pufast
        pufast.PULogisticRegression(C=1.0).fit(X, s)
        pufast.TopBin(boosting, cv=2).fit(X[:500], s[:500])
        os._exit(0)
    return os.wait()[1]

before = status_of_child()
import pufast
print([before, status_of_child()])
"""

STATE = """
import importlib, json, logging, multiprocessing, os, random, signal, sys, threading
import warnings
for name in json.loads(sys.argv[1]):
    importlib.import_module(name)
import numpy as np, sklearn, threadpoolctl

def state():
    return {
        "environment": dict(os.environ),
        "warnings": list(warnings.filters),
        "errors": np.geterr(),
        "printing": np.get_printoptions(),
        "random": (random.getstate(), np.random.get_state()[1].tobytes()),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "logging": (logging.root.level, list(logging.root.handlers)),
        "threads": threading.enumerate(),
        "start method": multiprocessing.get_start_method(allow_none=True),
        "hooks": (sys.excepthook, list(sys.meta_path), list(sys.path)),
        "scikit-learn": sklearn.get_config(),
        "subnormals": repr(float("1e-310") * float("0.5")),
        "pools": [pool["num_threads"] for pool in pools.info()],
    }

pools = threadpoolctl.ThreadpoolController()
before = state()
import pufast.datasets
imported = state()
X, s, _ = pufast.datasets.make_pu_classification(5000, random_state=0)
pufast.PULogisticRegression(verbose=1).fit(X, s)
fitted = state()
print(json.dumps([k for k in before if not before[k] == imported[k] == fitted[k]]))
"""


def run(script, *arguments, **variables):
    """What a new interpreter prints as JSON, with no limits on threads but these."""
    inherited = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        cwd=Path(pufast.__file__).parents[1],
        env=inherited | {"OPENBLAS_NUM_THREADS": "1"} | variables,
        stdout=subprocess.PIPE,
        timeout=2 * PATIENCE,
        check=True,
    )
    return json.loads(done.stdout)


def assert_same_from_threads(model, X, s):
    """Fits of different sizes run at once, each on two threads of its own."""
    sizes = [len(X) // k for k in (1, 2, 3, 4)]
    if "n_threads" in model.get_params():
        model.set_params(n_threads=2)

    def fit(n):
        return clone(model).fit(X[:n], s[:n]).predict_proba(X[:50])

    expected = [fit(n) for n in sizes]
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(fit, sizes * 2)), expected * 2)


@pytest.mark.filterwarnings("ignore")
def test_fits_from_several_threads_equal_those_from_one(classifier):
    X, s, _ = make_pu_classification(8000, random_state=0)
    assert_same_from_threads(classifier, X, s)


def test_automatic_fits_from_several_threads_equal_those_from_one():
    X, s, _ = make_pu_classification(20_000, random_state=0)
    assert_same_from_threads(PULogisticRegression(), X, s)


def test_threads_can_share_a_fitted_model(sample):
    X, s, _ = sample
    model = PULogisticRegression().fit(X, s)

    def ask(_):
        return model.predict_proba(X).tolist(), model.summary()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(8))) == [ask(0)] * 8


WORK = {
    "kernel": (lambda X, s: kernels.risk(X, s, np.ones(5), 0, 0.5), ".sums("),
    "newton": (PULogisticRegression(C=1.0).fit, "solve("),
    "cccp": (JointClassifier("cccp", label_frequency=0.5).fit, "solve("),
    "mm": (JointClassifier("mm", label_frequency=0.5).fit, "solve("),
}


@pytest.mark.parametrize(("work", "call"), WORK.values(), ids=WORK)
def test_python_runs_while_another_thread_is_in_compiled_code(work, call):
    # With no forced switches, this thread runs only where the worker frees the GIL.
    # `call` is the text of the Python line that enters the compiled loop.
    X, s, _ = make_pu_classification(100_000, random_state=0)
    seen, deadline = threading.Event(), time.monotonic() + PATIENCE

    def repeat():
        while not seen.is_set() and time.monotonic() < deadline:
            work(X, s)

    worker, interval = threading.Thread(target=repeat), sys.getswitchinterval()
    sys.setswitchinterval(10 * PATIENCE)
    try:
        worker.start()
        while frame := sys._current_frames().get(worker.ident):
            if call in linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0):
                seen.set()
            time.sleep(1e-4)
    finally:
        sys.setswitchinterval(interval)
    assert seen.is_set()


@needs_threads
def test_omp_num_threads_limits_threads_and_n_threads_overrides_it():
    script = "print([threads_used(), threads_used(n_threads=3)])"
    assert run(COUNTING + script, OMP_NUM_THREADS="1") == [1, 3]


@needs_threads
def test_threadpoolctl_limits_threads_until_its_block_ends():
    script = """
from threadpoolctl import threadpool_limits
with threadpool_limits(1):
    inside = threads_used()
print([inside, threads_used()])
"""
    assert run(COUNTING + script, OMP_NUM_THREADS="3") == [1, 3]


@needs_threads
def test_binding_threads_to_cores_keeps_them_all():
    script = "print(threads_used())"
    assert run(COUNTING + script, OMP_PROC_BIND="true") >= min(cpu_count(), 2)


@needs_threads
def test_a_forked_child_finishes_whatever_its_parent_ran():
    assert run(FORKS, OMP_NUM_THREADS="2") == [0, 0]


@needs_threads
def test_joblib_workers_share_the_cores():
    script = """
from joblib import Parallel, cpu_count, delayed
used = Parallel(2)(delayed(threads_used)() for _ in range(2))
print([max(used), max(cpu_count() // 2, 1)])
"""
    used, share = run(COUNTING + script)
    assert used <= share


@pytest.fixture(scope="module")
def loaded():
    return run("import json, sys, pufast; print(json.dumps(list(sys.modules)))")


def test_import_loads_no_optional_dependency(loaded):
    packages = {name.partition(".")[0] for name in loaded}
    assert not packages & {"cvxpy", "dccp", "matplotlib", "dask", "distributed"}
    assert not packages & {"onnx", "sqlglot"}


def test_neither_import_nor_a_fit_changes_global_state(loaded):
    # What the dependencies do when they are imported is their own affair.
    theirs = [
        name
        for name in loaded
        if name.startswith(("numpy", "scipy", "sklearn", "joblib", "tqdm"))
        and "._" not in name
    ]
    assert run(STATE, json.dumps(theirs)) == []


@needs_threads
def test_every_parallel_loop_is_compiled_with_openmp():
    """Without the flag, `prange` is silently serial."""
    root = Path(pufast.__file__).parent
    sources = [p for p in root.rglob("*.pyx") if b"prange(" in p.read_bytes()]
    for source in sources:
        (compiled,) = source.parent.glob(f"{source.stem}.*.so")
        assert b"omp_get_" in compiled.read_bytes(), source.name
    assert sources

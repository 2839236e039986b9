"""Check an installation without extras. Arguments say what it has: threads, vectors."""

import sys
import sysconfig
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import pufast
from pufast.datasets import make_pu_classification


def check_files() -> None:
    package = Path(pufast.__file__).parent
    assert not (package.parent / "setup.py").exists(), f"{package} is a checkout"
    assert find_spec("cvxpy") is None, "an extra was installed unasked"
    assert (package / "py.typed").exists(), "py.typed is missing"
    assert (package / "cython_kernels.pxd").exists(), "the Cython API is missing"
    compiled = list(package.rglob(f"*{EXTENSION_SUFFIXES[0]}"))
    assert compiled, "there are no compiled modules"
    for module in compiled:
        stub = module.with_name(module.name.partition(".")[0] + ".pyi")
        assert stub.exists() or stub.stem == "_cyutility", f"{stub} is missing"


def check_config(threads: bool, vectors: bool) -> None:
    pufast.show_config()
    config = pufast.show_config(mode="dicts")
    assert config["openmp"] == threads
    assert threads or config["threads"] == 1
    assert (config["vector_width"] > 1) == vectors
    has = np._core._multiarray_umath.__cpu_features__  # a second opinion
    assert ("avx2" in config["available_instruction_sets"]) == has["AVX2"]


def check_fits() -> None:
    X, s, _ = make_pu_classification(50_000, label_frequency=0.3, random_state=0)
    for model in pufast.PULogisticRegression(), pufast.JointClassifier():
        c = model.fit(X, s).label_frequency_
        print(f"{model}: c = {c:.3f}")
        assert model.converged_
        assert abs(c - 0.3) < 0.02


if __name__ == "__main__":
    check_files()
    check_config("threads" in sys.argv, "vectors" in sys.argv)
    check_fits()
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        assert not sys._is_gil_enabled()

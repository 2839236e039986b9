"""Peak memory of a fit, from the kernel's count, so that C allocations show too."""

import re
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import joblib
from threadpoolctl import threadpool_limits

from bench.speed.comparisons import MEMORY_METHODS, TEXT_METHODS
from bench.speed.problems import Sample

STATUS = Path("/proc/self/status")
METHODS = {method.name: method for method in (*MEMORY_METHODS, *TEXT_METHODS)}


def _bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", STATUS.read_text())[0])


def _measure(name: str, path: Path, threads: int) -> int:
    warnings.simplefilter("ignore")
    sample = joblib.load(path)
    head = Sample(sample.X[:2000], sample.s[:2000], sample.y[:2000])
    warm_up, call = METHODS[name].prepare(head), METHODS[name].prepare(sample)
    with threadpool_limits(threads):
        warm_up()  # loads the code, which is no cost of the data
        before = _bytes("VmRSS")
        call()
    return max(_bytes("VmHWM") - before, 0)


def extra_memory(name: str, sample: Sample, threads: int) -> int:
    """Bytes beyond the input, in a new process whose peak no earlier fit has raised."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sample")
        joblib.dump(sample, path)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(_measure, name, path, threads).result()

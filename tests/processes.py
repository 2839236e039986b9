"""Run a script in a new interpreter, and read what it prints."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import pufast

PATIENCE = 60  # seconds; it catches a hang, and is no measure of speed
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

PRELUDE = f"""
import os, pickle, signal, sys
sys.path.append({str(Path(__file__).parent)!r})
from pufast.datasets import make_pu_classification
model = pickle.load(sys.stdin.buffer)
"""


@contextmanager
def python(script, model):
    """A new interpreter that has `model`; it and its children end with the block."""
    with subprocess.Popen(
        [sys.executable, "-c", PRELUDE + script],
        cwd=Path(pufast.__file__).parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,
    ) as process:
        try:
            process.stdin.write(pickle.dumps(model))
            yield process
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def output(process):
    return process.communicate(timeout=PATIENCE)[0].decode().splitlines()

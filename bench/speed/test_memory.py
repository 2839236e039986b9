"""Record each method's peak memory."""

from collections.abc import Callable

import pytest
from scipy import sparse

from bench.speed.comparisons import LARGE, MEMORY_METHODS, TEXT, Case, shrink
from bench.speed.memory import METHODS, STATUS, extra_memory
from bench.speed.methods import SMOOTH
from bench.speed.problems import Problem, Sample
from bench.speed.report import Results


@pytest.mark.skipif(not STATUS.exists(), reason="needs Linux's /proc")
@pytest.mark.parametrize("name", METHODS)
def test_memory(
    name: str,
    load: Callable[[Problem], Sample],
    results: Results,
    pytestconfig: pytest.Config,
) -> None:
    quick, threads = pytestconfig.option.quick, pytestconfig.option.threads
    problem: Problem = LARGE if METHODS[name] in MEMORY_METHODS else TEXT[0]
    problem = shrink(problem) if quick else problem
    sample = load(problem)
    X = sample.X
    size = 12 * X.nnz if sparse.issparse(X) else X.nbytes  # a value and an index each
    extra = extra_memory(name, sample, threads)
    results.memory[Case(problem, METHODS[name], threads)] = extra, size
    if name.startswith("pufast") and not quick:
        most = 2 if sparse.issparse(X) else 1 if METHODS[name] is SMOOTH else 0.5
        assert extra < most * size, "X was copied"

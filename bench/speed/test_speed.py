"""Time each case, and keep the objective that it reached."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from bench.speed.comparisons import Case
from bench.speed.problems import Problem, Sample
from bench.speed.report import Results

BUDGET = 2.0  # seconds of timed rounds for each case


# The report's gaps show who fell short of the minimum.
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_speed(
    case: Case,
    load: Callable[[Problem], Sample],
    benchmark: Any,
    results: Results,
    pytestconfig: pytest.Config,
) -> None:
    sample = load(case.problem)
    try:  # first, so the limit finds what it imports
        call = case.method.prepare(sample)
    except ImportError as error:
        pytest.skip(f"{case.method.name} does not import: {error}")
    benchmark.group = str(case.problem)
    with threadpool_limits(case.threads):
        start = perf_counter()
        call()
        warm_up = perf_counter() - start
        rounds = int(np.clip(BUDGET / warm_up, 3 if warm_up < 5 else 1, 200))
        answer = benchmark.pedantic(
            call, rounds=1 if pytestconfig.option.quick else rounds
        )
    if case.method.value is not None:
        value = case.method.value(sample, answer)
        assert np.isfinite(value)
        results.values[case] = benchmark.extra_info["objective"] = value
    if benchmark.stats is not None:
        results.seconds[case] = benchmark.stats.stats.median

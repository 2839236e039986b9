"""Options and fixtures of the speed benchmarks: `python -m pytest bench`."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import pytest
from joblib import cpu_count

from bench.data.tasks import DEFAULT_DATA
from bench.report import kernels_in_use
from bench.speed.comparisons import Comparison, comparisons
from bench.speed.problems import Problem, Sample
from bench.speed.report import Results, report

_RESULTS = pytest.StashKey[Results]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("pufast benchmarks")
    group.addoption(
        "--data", type=Path, default=DEFAULT_DATA, help="the folder that holds uci/"
    )
    group.addoption(
        "--threads", type=int, default=min(2, cpu_count()), help="on large problems"
    )
    group.addoption(
        "--quick", action="store_true", help="small problems, to check the suite"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.stash[_RESULTS] = Results()
    config.option.benchmark_quiet = config.option.verbose <= 0  # -v shows its table


def _comparisons(config: pytest.Config) -> list[Comparison]:
    return comparisons(config.option.threads, config.option.quick)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Each distinct case once, with those of one problem together."""
    if "case" in metafunc.fixturenames:
        cases = dict.fromkeys(
            case
            for comparison in _comparisons(metafunc.config)
            for problem in comparison.problems
            for case in comparison.cases(problem)
        )
        ordered = sorted(cases, key=lambda case: str(case.problem))
        metafunc.parametrize("case", ordered, ids=str)


@pytest.fixture
def results(pytestconfig: pytest.Config) -> Results:
    return pytestconfig.stash[_RESULTS]


@pytest.fixture(scope="session")
def load(pytestconfig: pytest.Config) -> Callable[[Problem], Sample]:
    """Load a problem, keeping only the latest; skip it if its file is missing."""
    data = pytestconfig.option.data

    @lru_cache(maxsize=1)
    def load(problem: Problem) -> Sample:
        try:
            return problem.load(data)
        except FileNotFoundError:
            pytest.skip(f"the data for {problem} is not in {data}; pass --data DIR")

    return load


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    results = config.stash[_RESULTS]
    if results.seconds or results.memory:
        terminalreporter.section(kernels_in_use())
        for line in report(_comparisons(config), results):
            terminalreporter.line(line)
        if config.option.quick:
            terminalreporter.line("This was a quick run: do not quote its figures.")

"""What is timed against what, on which problems, and the ratio to reach."""

from dataclasses import dataclass, replace

from bench.data.natural import CONDITIONS
from bench.data.tasks import SMALL_SETS, UCI_SETS
from bench.speed import methods
from bench.speed.methods import Method
from bench.speed.problems import (
    Levels,
    Newsgroup,
    PaperTask,
    Problem,
    Simulated,
    Species,
    Table,
)


@dataclass(frozen=True)
class Case:
    """One measurement, which several comparisons may share."""

    problem: Problem
    method: Method
    threads: int

    def __str__(self) -> str:
        return f"{self.problem} | {self.method.name} | threads={self.threads}"


@dataclass(frozen=True)
class Comparison:
    """`target` is for the geometric mean of the ratios to each fastest peer."""

    title: str
    problems: tuple[Problem, ...]
    ours: Method
    peers: tuple[Method, ...]
    threads: int
    target: float | None = None

    def cases(self, problem: Problem) -> list[Case]:
        """Ours, then the peers'."""
        return [Case(problem, one, self.threads) for one in (self.ours, *self.peers)]


LARGE, WIDE = Simulated(1_000_000, 20), Simulated(100_000, 200)
ADULT = PaperTask("Adult", c=0.3, n_features=None)
DENSE: tuple[Problem, ...] = (LARGE, WIDE, ADULT)
SUPERVISED_TARGETS: tuple[tuple[Problem, Method, float], ...] = (
    (LARGE, methods.RIDGE_NEWTON, 16),
    (LARGE, methods.AUTO, 10),
    (WIDE, methods.RIDGE_NEWTON, 7),
    (WIDE, methods.AUTO, 4),
    (ADULT, methods.RIDGE_NEWTON, 2),
    (ADULT, methods.AUTO, 5),
    (Simulated(500, 5), methods.AUTO, 2),
    (Simulated(5000, 500), methods.RIDGE_NEWTON, 1),
    (Simulated(5000, 500), methods.AUTO, 1),
)
NHANES = tuple(Table(f"natural/nhanes_{name}_2007_2012") for name in CONDITIONS)
OTHERS: tuple[Problem, ...] = (
    *map(Table, ("more/magic", "more/mammography", "uci/Adult")),
    Levels(30),
    LARGE,
)
SPECIES = (*map(Species, ("nz", "swi", "flora")),)
_FIT, _TREES = "The smooth model against supervised boosting", methods.BOOSTING
TREE_TARGETS: tuple[tuple[str, tuple[Problem, ...], Method, Method, float], ...] = (
    (_FIT, NHANES, methods.SMOOTH, _TREES, 2),
    (_FIT, (Table("natural/docred_pairs"),), methods.SMOOTH, _TREES, 1),
    (_FIT, (Levels(250),), methods.SMOOTH, _TREES, 1),
    (_FIT, OTHERS, methods.SMOOTH, _TREES, 1 / 1.5),
    (_FIT, SPECIES, methods.POOLED_SMOOTH, _TREES, 1 / 1.5),
    (
        "The probability of one row of a frame",
        (NHANES[0], Table("more/magic")),
        methods.SMOOTH_ROW,
        methods.BOOSTING_ROW,
        5,
    ),
)
TEXT = (Newsgroup("sci.med", 0.3), Newsgroup("comp.graphics", 0.7))
PAPER = tuple(PaperTask(name) for name in UCI_SETS)
TEXT_METHODS = (methods.LEE_LIU[1.0][0], *methods.LEE_LIU[1.0][1])
MEMORY_METHODS = (
    methods.NEWTON,
    methods.RIDGE_NEWTON,
    methods.AUTO,
    methods.SMOOTH,
    methods.CCCP,
    methods.SCIPY_JOINT,
    *methods.SUPERVISED,
    methods.PULEARN,
)


def shrink(problem: Problem) -> Problem:
    """A small stand-in, for checking that the suite runs."""
    if isinstance(problem, Simulated):
        return Simulated(
            max(problem.n_samples // 100, 2000), min(problem.n_features, 200)
        )
    if isinstance(problem, Table | Species | Levels):
        return Levels(30, 2000)
    return PaperTask("diabetes")


def comparisons(threads: int, quick: bool) -> list[Comparison]:
    table = [
        Comparison(
            "Risk, gradient and Hessian in one pass",
            (Simulated(100_000, 5), LARGE),
            methods.FUSED_PASS,
            (methods.NUMPY_PASS,),
            threads=1,
            target=3,
        ),
        # One thread: on data this small, more only slow the peer's BLAS down.
        Comparison(
            "CCCP on the paper's tasks, at c = 0.5",
            PAPER,
            methods.CCCP,
            (methods.TEXTBOOK_CCCP,),
            threads=1,
            target=100,
        ),
        Comparison(
            "CCCP without acceleration, both at the paper's tolerance",
            PAPER,
            methods.PLAIN_CCCP,
            (methods.TEXTBOOK_CCCP,),
            threads=1,
        ),
        Comparison(
            "Maximum likelihood on large data",
            (LARGE,),
            methods.NEWTON,
            (methods.SCIPY_JOINT,),
            threads,
            target=10,
        ),
        Comparison(
            "CCCP against the original JOINT on the paper's tasks",
            PAPER,
            methods.CCCP,
            (methods.SCIPY_JOINT,),
            threads,
            target=1,
        ),
        Comparison(
            "The default on the paper's small tasks",
            tuple(PaperTask(name) for name in SMALL_SETS),
            methods.AUTO,
            (methods.DEFAULT_LOGISTIC,),
            threads,
            target=0.5,
        ),
        *(
            Comparison(
                "A PU fit against supervised fits of the true classes",
                (problem,),
                ours,
                (*methods.SUPERVISED, *methods.OPTIONAL),
                threads,
                target,
            )
            for problem, ours, target in SUPERVISED_TARGETS
        ),
        *(
            Comparison(title, problems, ours, (peer,), threads, target)
            for title, problems, ours, peer, target in TREE_TARGETS
        ),
        *(
            Comparison(
                "One of Lee and Liu's fits", TEXT, ours, peers, threads, target=3
            )
            for ours, peers in methods.LEE_LIU.values()
        ),
        Comparison(
            "Another PU library, which fits a simpler model",
            (LARGE, ADULT),
            methods.RIDGE_NEWTON,
            (methods.PULEARN,),
            threads,
        ),
    ]
    if not quick:
        return table
    return [
        replace(
            row, problems=tuple(dict.fromkeys(map(shrink, row.problems))), target=None
        )
        for row in table
    ]

"""Spread a budget of CPU time evenly over the data sets and label frequencies."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tqdm.auto import tqdm

from bench.data.tasks import Task
from bench.papers.joint.fits import Fits

_STRIDE = 4  # coprime with 9, and takes consecutive fits to distant values of c


def even_order(tasks: Sequence[Task]) -> Iterator[Task]:
    """Rounds of one task a set, small sets first, each set at a different c."""
    by_set: dict[str, list[Task]] = defaultdict(list)
    for task in sorted(tasks, key=lambda task: len(task.s)):
        by_set[task.name].append(task)
    frequencies = sorted({task.c for task in tasks})
    for place, own in enumerate(by_set.values()):
        turns = [
            frequencies[_STRIDE * (place + turn) % len(frequencies)]
            for turn in range(len(frequencies))
        ]
        own.sort(key=lambda task: (task.run, turns.index(task.c)))
    for turn in range(max(map(len, by_set.values()))):
        yield from (own[turn] for own in by_set.values() if turn < len(own))


def fit_within(fits: Fits, tasks: Sequence[Task], seconds: float) -> None:
    """Fit until `seconds` are spent, counting the fits of earlier runs.

    A fit is skipped if the time a row has taken so far puts it above one set's even
    share. One that has begun is finished: dropping it would keep only the easy tasks.
    """
    share = seconds / len({task.name for task in tasks})
    done = [(task, fit) for task in tasks if (fit := fits.find(task))]
    spent = sum(fit.seconds for _, fit in done)
    rows = sum(len(task.s) for task, _ in done)
    with tqdm(
        desc=fits.method.title,
        total=round(seconds),
        initial=round(min(spent, seconds)),
        unit=" CPU s",
    ) as bar:
        for task in even_order(tasks):
            if spent >= seconds:
                break
            if fits.find(task) or spent * len(task.s) > share * rows:
                continue
            spent += fits.fit(task).seconds
            rows += len(task.s)
            bar.update(round(min(spent, seconds)) - bar.n)

"""The reproduction of the 2022 paper, on simulated stand-ins for its data."""

from collections import Counter

import numpy as np
import pytest

from bench.data import tasks
from bench.papers.joint.budget import even_order, fit_within
from bench.papers.joint.fits import Fit, Fits
from bench.papers.joint.methods import METHODS
from bench.papers.joint.published import PUBLISHED
from bench.papers.joint.scores import Score, set_mean
from pufast.datasets import make_pu_classification


def blank_task(name, c, run, rows=10):
    X, s = np.zeros((rows, 1)), np.zeros(rows, dtype=int)
    return tasks.Task(name, c, run, X, s, s, X, s)


class PricedFits:
    """Stands in for `Fits`, at one second a row."""

    method = METHODS[-1]

    def __init__(self):
        self.known = {}

    def find(self, task):
        return self.known.get((task.name, task.c, task.run))

    def fit(self, task):
        self.known[task.name, task.c, task.run] = Fit([], 0, 1, True, len(task.s))
        return self.find(task)


def test_the_published_columns_have_their_known_means():
    assert np.mean([*PUBLISHED["ae"]["joint"].values()]) == pytest.approx(
        0.126, abs=5e-4
    )
    assert np.mean([*PUBLISHED["lfe"]["en"].values()]) == pytest.approx(0.169, abs=5e-4)


def test_the_standard_error_ignores_the_trend_in_c():
    scores = [
        Score("joint", "a", c, run, 10 * c + run, 0, 0, True)
        for c in (0.1, 0.9)
        for run in (0, 1)
    ]
    assert set_mean(scores, "ae") == pytest.approx((5.5, np.sqrt(0.5 / 4)))


def test_each_round_visits_every_set_and_every_frequency():
    everything = [
        blank_task(name, c, run)
        for name in "abcdefghi"
        for c in tasks.FREQUENCIES
        for run in (0, 1)
    ]
    order = list(even_order(everything))
    assert len({id(task) for task in order}) == len(everything)
    for start in range(0, len(order), 9):
        turn = order[start : start + 9]
        assert len({task.name for task in turn}) == len({task.c for task in turn}) == 9


def test_the_budget_skips_a_huge_set_and_is_spent_only_once():
    everything = [
        blank_task(name, c, 0, rows)
        for name, rows in (("huge", 1000), ("a", 10), ("b", 10))
        for c in tasks.FREQUENCIES
    ]
    fits = PricedFits()
    for _ in range(2):
        fit_within(fits, everything, 100)
        assert Counter(name for name, _, _ in fits.known) == {"a": 5, "b": 5}


def test_a_fit_cut_short_is_forgotten(tmp_path):
    X, s, y = make_pu_classification(200, 2, random_state=0)
    first, second = (tasks.Task("a", 0.5, run, X, s, y, X, y) for run in (0, 1))
    fit = Fits(METHODS[0], tmp_path).fit(first)
    with next(tmp_path.iterdir()).open("a") as file:
        file.write('\n["a/0.5/1')
    Fits(METHODS[0], tmp_path).fit(second)
    assert Fits(METHODS[0], tmp_path).find(first) == fit
    assert Fits(METHODS[0], tmp_path).find(second)
    assert not Fits(METHODS[0], tmp_path, refit=True).find(first)


def test_a_quick_run_writes_its_results_and_resumes(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    from bench.papers.joint.__main__ import main

    monkeypatch.setattr(tasks, "CACHE", tmp_path)
    (tmp_path / "uci").mkdir()
    for seed, name in enumerate(["BreastCancer", "diabetes", "heart-c"]):
        X, _, y = make_pu_classification(200, 2, random_state=seed)
        path = tmp_path / "uci" / f"{name}.csv.gz"
        np.savetxt(path, np.column_stack([X, y]), delimiter=",", header="a,b,y")
    arguments = ["--quick", "--methods", "en", "joint"]
    arguments += [f"--{option}={tmp_path}" for option in ("data", "cache", "out")]
    main(arguments)
    tables = (tmp_path / "tables.md").read_text(encoding="utf-8")
    assert "| **All** | 18, " in tables
    assert len([*tmp_path.glob("*.png")]) == 2
    main(arguments)  # the same times, too: nothing is fitted again
    assert (tmp_path / "tables.md").read_text(encoding="utf-8") == tables

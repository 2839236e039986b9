"""Counts for a population, from audits of stratified, clustered, weighted samples."""

import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from io import StringIO
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from warnings import catch_warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from tqdm.auto import tqdm

from bench.data.natural import CONDITIONS, load_raw, load_survey
from bench.data.tasks import Floats, Labels
from bench.report import markdown, run_parts
from pufast import (
    AuditedClassifier,
    PULogisticRegression,
    Review,
    count_hidden,
    draw_audit,
    precision_recall,
)

CHECKS, RATES, PILOT = (200, 800), ((1.0, 1.0), (0.9, 0.97)), 200
STRATA, VILLAGES, PEOPLE = 25, 40, 400  # the last two in each of the one before
_R = """options(survey.lonely.psu = "adjust"); suppressMessages(library(survey))
t <- read.csv(file("stdin"))
d <- svydesign(~psu, strata = ~stratum, weights = ~weight, data = t, nest = TRUE)
all <- svymean(~y, d); by <- svyby(~y, ~race, d, svymean)
found <- data.frame(mean = c(coef(all), coef(by)), error = c(SE(all), SE(by)))
write.csv(found, row.names = FALSE)"""


class Rows(NamedTuple):
    X: Floats
    s: Labels
    y: Labels
    weight: Floats
    cluster: Labels
    stratum: Labels
    by: Labels

    def take(self, rows: Labels) -> "Rows":
        return Rows._make(values[rows] for values in self)

    @property
    def design(self) -> dict[str, Labels]:
        return {"groups": self.cluster, "strata": self.stratum}

    def mean(self, values: Labels, by: Labels | None = None) -> Floats:
        by = 0 * self.s if by is None else by
        return np.bincount(by, self.weight * values) / np.bincount(by, self.weight)


@cache
def simulated() -> Rows:
    """Villages differ in ways that X does not show, and care decides the labels."""
    rng, village = np.random.default_rng(0), np.arange(STRATA * VILLAGES).repeat(PEOPLE)
    X = rng.standard_normal((len(village), 4))
    X[:, 0] += 0.5 * rng.standard_normal(STRATA * VILLAGES)[village]
    unseen = 0.5 * rng.standard_normal(STRATA * VILLAGES)[village]
    y = rng.random(len(X)) < expit(X @ [1, 0.7, 0, 0] + unseen - 2)
    s = y & (rng.random(len(X)) < expit(X[:, 2]))
    by = np.digitize(X[:, 3] + X[:, 1], [-1.5, 0, 1])
    return Rows(X, 1 * s, 1 * y, np.ones(len(X)), village, village // VILLAGES, by)


def survey_villages(rng: np.random.Generator) -> Rows:
    """Two villages of each stratum, and in those a higher share of the older people."""
    people = simulated()
    villages = [
        VILLAGES * k + rng.choice(VILLAGES, 2, replace=False) for k in range(STRATA)
    ]
    rows = (PEOPLE * np.ravel(villages)[:, None] + np.arange(PEOPLE)).ravel()
    chance = np.where(people.X[rows, 0] > 0, 0.45, 0.18)
    kept = rng.random(len(rows)) < chance
    return people.take(rows[kept])._replace(weight=VILLAGES / 2 / chance[kept])


@cache
def nhanes(data: Path, condition: str) -> Rows:
    table, coded = load_raw(data, condition)[0], load_survey(data, condition)
    design = table["weight"], table["psu"], table["stratum"]
    race = np.unique(coded.groups["race"], return_inverse=True)[1]
    return Rows._make([coded.X, coded.s, coded.y, *map(np.asarray, design), race])


def survey_again(people: Rows, rng: np.random.Generator) -> Rows:
    """A survey's weighted rows are the population. Each stratum's clusters are drawn
    from it again, with replacement."""
    cells = pd.Series(people.s).groupby([people.stratum, people.cluster]).indices
    drawn = []
    for stratum in np.unique(people.stratum):
        own = [rows for (k, _), rows in cells.items() if k == stratum]
        drawn += [own[k] for k in rng.integers(len(own), size=len(own))]
    cluster = np.arange(len(drawn)).repeat([*map(len, drawn)])
    return people.take(np.concatenate(drawn))._replace(cluster=cluster)


def answer(y: Labels, rates: Sequence[float], rng: np.random.Generator) -> Labels:
    return 1 * (rng.random(len(y)) < np.where(y, rates[0], 1 - rates[1]))


def fit(rows: Rows) -> Any:
    model = PULogisticRegression(robust=True)
    return model.fit(rows.X, rows.s, rows.weight, **rows.design)


def audit(
    model: Any, rows: Rows, n: int, rates: Sequence[float], rng: np.random.Generator
) -> AuditedClassifier:
    X, s, y, weight = rows[:4]
    drawn = draw_audit(model, X, s, n, sample_weight=weight, random_state=rng)
    answers = np.where(drawn > 0, answer(y, rates, rng), np.nan)
    audited = AuditedClassifier(
        FrozenEstimator(model), sensitivity=rates[0], specificity=rates[1]
    )
    return audited.fit(X, s, weight, audit=answers, audit_weight=drawn, **rows.design)


def start_review(model: Any, rows: Rows, rates: Sequence[float], seed: int) -> Review:
    known: dict[str, Any] = {"sensitivity": rates[0], "specificity": rates[1]}
    known |= {"sample_weight": rows.weight, "random_state": seed, **rows.design}
    return Review(rows.X, rows.s, FrozenEstimator(model), **known)


def margin_of(review: Review, population: bool) -> float:
    table = review.count(population=population)
    return float(table["prevalence_high"][0] - table["prevalence_low"][0]) / 2


def covers(table: Any, name: str, truth: Any) -> float:
    return float(
        np.mean((table[f"{name}low"] <= truth) & (truth <= table[f"{name}high"]))
    )


def _coverage(
    people: Rows, draw: Callable[[np.random.Generator], Rows], runs: int
) -> dict[tuple[str, ...], Floats]:
    truth, of_groups = people.mean(people.y), people.mean(people.y, people.by)
    hidden, found = people.weight @ (people.y - people.s), defaultdict(list)
    for run in tqdm(range(runs), leave=False):
        model = fit(rows := draw(rng := np.random.default_rng(run)))
        X, s, y, weight = rows[:4]
        for n, rates in product(CHECKS, RATES):
            count = partial(count_hidden, audit(model, rows, n, rates, rng), X, s)
            count = partial(count, sample_weight=weight)
            review = start_review(model, rows, rates, run)
            for ask in review.sample, review.next, review.sample:
                batch = ask(50 if ask == review.next else n // 2)
                review.record(batch, answer(y[batch], rates, rng))
            total, own = count(population=True), count()
            found[f"{n}", "{:g} and {:g}".format(*rates)].append(
                [
                    covers(total, "prevalence_", truth),
                    covers(total, "", hidden),
                    covers(
                        count(by=rows.by, population=True), "prevalence_", of_groups
                    ),
                    covers(review.count(population=True), "prevalence_", truth),
                    covers(own, "prevalence_", rows.mean(y)),
                    covers(own, "prevalence_", truth),
                ]
            )
    return {key: np.mean(each, axis=0) for key, each in found.items()}


def _table(found: dict[str, dict[tuple[str, ...], Floats]]) -> str:
    head = ["population", "checks", "rates", "prevalence", "hidden", "groups", "review"]
    lines = [
        [name, *key, *(f"{share:.1%}" for share in shares)]
        for name, each in found.items()
        for key, shares in each.items()
    ]
    return markdown([*head, "these rows", "without `population`"], lines)


def villages(_: Path, runs: int) -> str:
    return _table({"villages": _coverage(simulated(), survey_villages, runs)})


def resampled(data: Path, runs: int) -> str:
    tables = {name: nhanes(data, name) for name in CONDITIONS[:2]}
    return _table(
        {k: _coverage(v, partial(survey_again, v), runs) for k, v in tables.items()}
    )


def census(data: Path, _: int) -> str:
    """Every row is checked, so R's survey package has the same estimates and errors."""
    if not shutil.which("Rscript"):
        return "census is skipped: it needs Rscript, with the survey package."
    lines = []
    for name in CONDITIONS:
        rows, table = nhanes(data, name), load_raw(data, name)[0]
        text = table[["psu", "stratum", "weight", "y", "race"]].to_csv(index=False)
        output = subprocess.check_output(["Rscript", "-e", _R], input=text, text=True)
        model = AuditedClassifier(FrozenEstimator(fit(rows)))
        model.fit(rows.X, rows.s, rows.weight, audit=rows.y, **rows.design)
        count = partial(count_hidden, model, rows.X, rows.s, sample_weight=rows.weight)
        both = (pd.DataFrame(count(by=by, population=True)) for by in (None, rows.by))
        ours = pd.concat(both)[["prevalence", "std_error"]].to_numpy()
        gaps = np.abs(ours / pd.read_csv(StringIO(output)).to_numpy() - 1).max(axis=0)
        lines.append(
            [name, *(f"{v:.5f}" for v in ours[0]), *(f"{v:.0e}" for v in gaps)]
        )
    gaps = "largest relative gap", "and of the errors"
    return markdown(["table", "prevalence", "std. error", *gaps], lines)


def clusters(_: Path, runs: int) -> str:
    """A column that is constant within clusters, and has no effect."""
    lines, sizes = [], {"30 equal": np.ones(30), "30, as 1/k": 1 / np.arange(1, 31)}
    for name, size in (sizes | {"40, and the column in one": np.ones(40)}).items():
        cluster = np.arange(len(size)).repeat((4000 * size / size.sum()).astype(int))
        found = []
        for run in tqdm(range(runs), leave=False):
            rng = np.random.default_rng(run)
            column, unseen = rng.standard_normal((2, len(size)))[:, cluster]
            column = cluster == 0 if len(size) == 40 else column
            X = np.column_stack([rng.standard_normal((len(cluster), 2)), column])
            s = rng.random(len(X)) < 0.5 * expit(X @ [1.5, 1, 0] + 0.5 * unseen - 0.5)
            for C in "auto", np.inf:
                with catch_warnings(record=True, action="always") as caught:
                    model = PULogisticRegression(C, robust=True).fit(
                        X, s, groups=cluster
                    )
                low, high = model.coef_interval()[-1]
                found.append(low <= 0 <= high)
            found.append(any("freedom" in str(each.message) for each in caught))
        lines.append([name, *(f"{v:.1%}" for v in np.reshape(found, (-1, 3)).mean(0))])
    return markdown(["clusters", "the default covers", "`C=np.inf`", "warned"], lines)


def needed(data: Path, runs: int) -> str:
    """The margin after the checks that were asked for, over the one that was wanted.

    That is what 800 simple random checks would give, joined with what would remain if
    every row were checked. A refusal counts as a miss.
    """
    lines = []
    tables = {name: nhanes(data, name) for name in CONDITIONS}
    tables["villages"] = survey_villages(np.random.default_rng(0))
    cases = (RATES[0], False), (RATES[1], False), (RATES[0], True)
    for (name, rows), (rates, population) in product(tables.items(), cases):
        model, y, rng = fit(rows), rows.y, np.random.default_rng(0)
        review = start_review(model, rows, rates, 0)
        review.record(np.arange(len(y)), said := answer(y, rates, rng))
        unlabeled = rows.mean(1 - rows.s)[0]
        share = rows.mean(said * (1 - rows.s))[0] / unlabeled
        margin = 2 * np.sqrt(share * (1 - share) / 800) * unlabeled / (sum(rates) - 1)
        margin = np.hypot(margin, margin_of(review, population))
        found = np.full((runs, 2, 2), np.nan)
        for run, steps in product(tqdm(range(runs), leave=False), (1, 2)):
            review, n = start_review(model, rows, rates, run), PILOT
            with suppress(ValueError):
                for left in range(steps, -1, -1):
                    if n:
                        batch = review.sample(n)
                        review.record(batch, answer(y[batch], rates, rng))
                    if left:
                        n = review.needed(margin, population=population) // left
                found[run, steps - 1] = n, margin_of(review, population) / margin
        asked, ratio = found.T
        lines.append(
            [
                name,
                "population" if population else "{:g} and {:g}".format(*rates),
                f"{margin:.4f}",
                f"{np.nanmedian(asked[0]):,.0f}",
                f"{np.nanmedian(ratio[0]):.2f}",
                f"{np.isnan(ratio[0]).mean():.0%}",
                *(f"{v:.0%}" for v in np.mean(np.abs(ratio - 1) <= 0.15, axis=1)),
            ]
        )
    head = ["table", "case", "wanted", "checks asked for", "got, over wanted"]
    return markdown([*head, "refused", "within 15%", "in two halves"], lines)


def others(data: Path, runs: int) -> str:
    """Audits of half of each table: counts of the other half, and precision."""
    lines = []
    for name, n in product(CONDITIONS, CHECKS):
        people, found = nhanes(data, name), []
        for run in tqdm(range(runs), leave=False):
            rng = np.random.default_rng(run)
            rows, new = map(
                people.take, np.array_split(rng.permutation(len(people.s)), 2)
            )
            model = audit(fit(rows), rows, n, RATES[0], rng)
            count = partial(count_hidden, model, new.X, new.s, sample_weight=new.weight)
            score = model.predict_proba(rows.X)[:, 1]
            threshold = np.quantile(score, 0.75)
            table = precision_recall(
                model, rows.X, rows.s, threshold, sample_weight=rows.weight
            )
            among = np.array([rows.weight, rows.weight * (1 - rows.s)])
            flagged = score >= threshold
            hits = among @ (rows.y * flagged)
            found.append(
                [
                    covers(count(), "prevalence_", new.mean(new.y)),
                    covers(count(by=new.by), "prevalence_", new.mean(new.y, new.by)),
                    covers(table, "precision_", hits / (among @ flagged)),
                    covers(table, "recall_", hits / (among @ rows.y)),
                ]
            )
        lines.append([name, f"{n}", *(f"{v:.1%}" for v in np.mean(found, axis=0))])
    head = ["table", "checks", "new rows", "by race", "precision", "recall"]
    return markdown(head, lines)


def main(argv: Sequence[str] | None = None) -> None:
    runs = {villages: 1000, resampled: 500, census: 1, clusters: 1000}
    runs |= {needed: 100, others: 300}
    parts = {part.__name__: (part, count) for part, count in runs.items()}
    run_parts("bench.accuracy.survey", __doc__, parts, argv)


if __name__ == "__main__":
    main()

"""Counts and probabilities from an audit, on labels that the world gave."""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from scipy.stats import binomtest, hypergeom
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss, roc_auc_score
from tqdm.auto import tqdm

from bench.data.natural import CONDITIONS, Survey, load_survey, locate
from bench.data.tasks import DEFAULT_DATA, Floats, load_table
from pufast import (
    AuditedClassifier,
    PULogisticRegression,
    TopBin,
    count_hidden,
    draw_audit,
    gains,
)
from pufast.datasets import hide_labels, make_pu_classification

AUDITED, FEW_AUDITED = 200, 30
RARE_SHARE = 0.003  # of hidden positives, at which half of the audits find none
TOP = 500  # rows of the ranking that are looked at
FORMATS = dict.fromkeys(["true", "hidden", "low", "high"], ",.0f")
FORMATS["error in prevalence"] = ".4f"
Row = dict[str, float]


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m bench.accuracy.audit", description=__doc__
    )
    add = parser.add_argument
    add("--data", type=Path, default=DEFAULT_DATA, metavar="DIR", help="the data")
    add("--draws", type=int, default=500, help="audits of each table")
    add("--only", nargs="+", choices=PARTS, default=[*PARTS], help="the parts to run")
    arguments = parser.parse_args(argv)
    if arguments.draws < 1:
        parser.error("--draws must be at least 1")
    needed = [locate(arguments.data, name) for name in CONDITIONS]
    if set(arguments.only) - {"simulated", "speed"}:
        for path in *needed, arguments.data / "uci" / "spambase.csv.gz":
            if not path.is_file():
                parser.error(f"{path} is missing. --data must hold natural/ and uci/")
    return arguments


def covers(table: dict[str, np.ndarray], truth: Floats) -> float:
    slack = 1e-9 * table["rows"]
    return float(
        np.mean((table["low"] - slack <= truth) & (truth <= table["high"] + slack))
    )


def true_counts(hidden: np.ndarray, by: np.ndarray) -> np.ndarray:
    return np.bincount(np.unique(by, return_inverse=True)[1], hidden)


def score(model: Any, survey: Survey, weight: Floats | None = None) -> Row:
    """How the model's counts compare with the true ones."""
    X, s = survey.X, survey.s
    hidden = (survey.y - s) * (1 if weight is None else weight)
    total = count_hidden(model, X, s, sample_weight=weight)
    unlabeled = total["rows"][0] - total["labeled"][0]
    row = {
        "hidden": total["hidden"][0],
        "error in prevalence": abs(total["hidden"][0] - hidden.sum())
        / total["rows"][0],
        "coverage": covers(total, hidden.sum()),
        "width": (total["high"][0] - total["low"][0]) / unlabeled,
    }
    errors: list[float] = []
    for name, by in survey.groups.items():
        table = count_hidden(model, X, s, by=by, sample_weight=weight)
        truth = true_counts(hidden, by)
        row[f"by {name}"] = covers(table, truth)
        errors.extend(abs(table["hidden"] - truth) / (table["rows"] - table["labeled"]))
    if errors:
        row["group coverage"] = float(
            np.mean([row[f"by {name}"] for name in survey.groups])
        )
        row["group error"] = float(np.mean(errors))
    return row


def score_ranking(model: Any, survey: Survey, unchecked: np.ndarray) -> Row:
    """On the unlabeled rows that were not audited."""
    table = gains(model, survey.X[unchecked], survey.s[unchecked])
    truth, probability = survey.y[unchecked][table["row"]], table["probability"]
    return {
        "log loss": log_loss(truth, probability),
        "AUC": roc_auc_score(truth, probability),
        "top: predicted": table["precision"][TOP - 1],
        "top: true": truth[:TOP].mean(),
    }


def audits(
    survey: Survey, n: int, draws: int, weight: Floats | None = None
) -> Iterator[tuple[AuditedClassifier, Floats]]:
    """The first stage never sees the audit, so one fit of it serves every draw."""
    X, s = survey.X, survey.s
    model = PULogisticRegression().fit(X, s, weight)
    for seed in tqdm(range(draws), unit=" audits", leave=False, disable=None):
        drawn = draw_audit(model, X, s, n, sample_weight=weight, random_state=seed)
        truth = np.where(drawn > 0, survey.y, np.nan)
        audited = AuditedClassifier(FrozenEstimator(model))
        yield audited.fit(X, s, weight, audit=truth, audit_weight=drawn), drawn


def plain_width(survey: Survey, n: int) -> float:
    """The expected width of Wilson's interval, from a simple random sample of n."""
    classes = survey.y[survey.s == 0]
    chances = hypergeom.pmf(np.arange(n + 1), len(classes), classes.sum(), n)
    ends = [binomtest(k, n).proportion_ci(method="wilson") for k in range(n + 1)]
    return float(chances @ np.diff(ends).ravel())


def mean(rows: Sequence[Row]) -> Row:
    columns = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    return {name: float(np.mean(values)) for name, values in columns.items()}


def show(title: str, rows: dict[str, Row], *columns: str) -> None:
    """A Markdown table."""
    lines = [["", *columns], ["---"] * (1 + len(columns))]
    for name, row in rows.items():
        values = {column: row.get(column, np.nan) for column in columns}
        cells = (
            "" if np.isnan(v) else format(v, FORMATS.get(c, ".3f"))
            for c, v in values.items()
        )
        lines.append([name, *cells])
    print(
        f"{title}\n",
        *(f"| {' | '.join(line)} |" for line in lines),
        "",
        sep="\n",
        flush=True,
    )


def unaudited(data: Path, draws: int) -> None:
    rows = {}
    for name in CONDITIONS:
        survey = load_survey(data, name)
        X, s, y = survey.X, survey.s, survey.y
        model = PULogisticRegression().fit(X, s)
        table = count_hidden(model, X, s)
        rows[name] = score(model, survey) | score_ranking(model, survey, s == 0)
        rows[name] |= {
            "true": (y - s).sum(),
            "low": table["low"][0],
            "high": table["high"][0],
        }
        rows[name] |= {"true c": s.sum() / y.sum(), "c": model.label_frequency_}
        rows[name]["TopBin's c"] = TopBin().fit(X, s).label_frequency_
    errors = "error in prevalence", "group error", "log loss", "AUC"
    rows["mean"] = {name: mean([*rows.values()])[name] for name in errors}
    counts = "true", "hidden", "low", "high", errors[0], "true c", "c", "TopBin's c"
    show("No audit: counts", rows, *counts)
    show("No audit: rows", rows, *errors[1:], "top: predicted", "top: true")


def natural(data: Path, draws: int) -> None:
    rows = {}
    for name in CONDITIONS:
        survey = load_survey(data, name)
        rows[name] = mean(
            [
                score(model, survey)
                | score_ranking(model, survey, (survey.s == 0) & (drawn == 0))
                | {"contradicted": "contradicts" in model.summary()}
                for model, drawn in audits(survey, AUDITED, draws)
            ]
        )
        rows[name]["width / plain"] = rows[name]["width"] / plain_width(survey, AUDITED)
    rows["mean"] = mean([*rows.values()])
    title = f"{AUDITED} audited rows"
    counts = "error in prevalence", "coverage", "width", "width / plain", "contradicted"
    show(f"{title}: counts", rows, *counts)
    groups = [f"by {name}" for name in survey.groups]
    show(f"{title}: groups", rows, *groups, "group coverage", "group error")
    show(f"{title}: rows", rows, "log loss", "AUC", "top: predicted", "top: true")


def spambase(data: Path, draws: int) -> None:
    X, y = load_table(data / "uci" / "spambase.csv.gz")
    survey = Survey(X, hide_labels(y, 0.5, random_state=0), y, np.ones(len(y)), {})
    row = mean([score(model, survey) for model, _ in audits(survey, AUDITED, draws)])
    row["width / plain"] = row["width"] / plain_width(survey, AUDITED)
    show(
        "A model that ranks well",
        {"spambase": row},
        "coverage",
        "width",
        "width / plain",
    )


def thinned(survey: Survey) -> Survey:
    """Without most of its hidden positives."""
    hidden = np.flatnonzero(survey.y > survey.s)
    kept = round(RARE_SHARE * np.count_nonzero(survey.y == 0))
    dropped = np.random.default_rng(0).permutation(hidden)[kept:]
    rows = np.delete(np.arange(len(survey.y)), dropped)
    return Survey(
        survey.X[rows], survey.s[rows], survey.y[rows], survey.weight[rows], {}
    )


def hard(data: Path, draws: int) -> None:
    rows = {}
    for name in CONDITIONS:
        survey = load_survey(data, name)
        survey = replace(survey, groups={"race": survey.groups["race"]})
        weight, rare = survey.weight, thinned(survey)
        cases = {
            "weights": [
                score(m, survey, weight)
                for m, _ in audits(survey, AUDITED, draws, weight)
            ],
            f"{FEW_AUDITED} rows": [
                score(m, survey) for m, _ in audits(survey, FEW_AUDITED, draws)
            ],
        }
        scores = [
            (score(m, rare), rare.y[d > 0].any())
            for m, d in audits(rare, AUDITED, draws)
        ]
        cases["rare"] = [row for row, _ in scores]
        cases["none found"] = [row for row, found in scores if not found]
        rows[name] = {
            case + suffix: mean(found)[column]
            for case, found in cases.items()
            for suffix, column in {"": "coverage", ", by race": "by race"}.items()
            if found and column in found[0]
        }
    show("Coverage in hard cases", rows, *rows[name])


def simulated(data: Path, draws: int) -> None:
    """Without an audit, on samples from the model itself."""
    settings: dict[str, dict[str, Any]] = {
        "default": {},
        "c given": {"label_frequency": 0.4},
        "C=inf": {"C": np.inf},
    }
    found = defaultdict(list)
    for seed in tqdm(range(draws), unit=" samples", leave=False, disable=None):
        X, s, y = make_pu_classification(
            5000, 5, label_frequency=0.4, random_state=seed
        )
        groups = {
            "a feature": np.digitize(X[:, 0], [-1, 0, 1]),
            "score": np.digitize(X @ [1, -1, 1, -1, 1], [-2, 0, 2]),
            "100 at random": np.arange(len(X)) % 100,
        }
        survey = Survey(X, s, y, np.ones(len(X)), groups)
        for name, options in settings.items():
            found[name].append(score(PULogisticRegression(**options).fit(X, s), survey))
    rows = {name: mean(scores) for name, scores in found.items()}
    show(
        "No audit, and a true model",
        rows,
        "coverage",
        *(f"by {name}" for name in groups),
    )


def speed(data: Path, draws: int) -> None:
    X, s, y = make_pu_classification(1_000_000, 20, label_frequency=0.3, random_state=0)
    survey = Survey(X, s, y, np.ones(len(X)), {})
    ((audited, _),) = audits(survey, AUDITED, 1)
    codes = np.arange(len(X)) % 50
    groups = {
        "integers": codes,
        "strings": np.char.add("region ", codes.astype(str)).astype(object),
    }
    rows: dict[str, Row] = defaultdict(dict)
    for name, model in {"plain": audited.estimator_, "audited": audited}.items():
        for kind, by in groups.items():
            times = []
            for _ in range(3):
                start = perf_counter()
                count_hidden(model, X, s, by=by)
                times.append(perf_counter() - start)
            rows[name][kind] = min(times)
    show("Seconds to count 1,000,000 × 20 rows in 50 groups", rows, *groups)


PARTS = {
    part.__name__: part
    for part in (unaudited, natural, spambase, hard, simulated, speed)
}


def main(argv: Sequence[str] | None = None) -> None:
    arguments = parse_arguments(argv)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the first stage's doubts about c
        for name in arguments.only:
            PARTS[name](arguments.data, arguments.draws)


if __name__ == "__main__":
    main()

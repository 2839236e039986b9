"""Raw tables: text against a hand-built pipeline, and counts against their rows."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

from bench.data.tasks import Labels
from bench.report import markdown, run_parts
from pufast import PULogisticRegression, PUSmoothClassifier, count_hidden
from pufast.datasets import hide_labels

TEXT = ["title", "abstract"]
MODELS = {"smooth": PUSmoothClassifier, "linear": PULogisticRegression}
# (levels, rows): on both sides of 30 and of 300 levels, of 2.5, 5 and 30 rows a level,
# and of the 32,768 rows from which the smooth model chooses its basis.
SHOPS = [(29, 3000), (31, 3000), (290, 30_000), (310, 30_000), (400, 50_000)]
SHOPS += [(200, 50_000), (2000, 3500), (2000, 6000), (2000, 12_000), (1500, 50_000)]


def reviews(data: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    if not (paths := sorted((data / "screening").glob("*.csv.gz"))):
        raise FileNotFoundError(f"{data / 'screening'} has no reviews")
    for path in paths:
        yield (
            path.name.removesuffix(".csv.gz"),
            pd.read_csv(path, keep_default_na=False),
        )


def half_labeled(y: Labels, runs: int) -> Iterator[Labels]:
    """A random half of the positives, rounded up."""
    for seed in range(runs):
        positives = np.random.default_rng(seed).permutation(np.flatnonzero(y))
        yield np.isin(np.arange(len(y)), positives[::2]).astype(np.int64)


def area(model: Any, X: Any, s: Labels, y: Labels) -> float:
    """The AUC among the unlabeled rows."""
    return roc_auc_score(y[s == 0], model.fit(X, s).decision_function(X)[s == 0])


def with_means(head: Sequence[str], areas: dict[str, Any]) -> str:
    areas = areas | {"**mean**": np.mean([*areas.values()], axis=0)}
    return markdown(
        head, ([name, *(f"{a:.3f}" for a in v)] for name, v in areas.items())
    )


def text(data: Path, runs: int) -> str:
    areas = {}
    for name, table in reviews(data):
        y, documents = table["y"].to_numpy(), table["title"] + " " + table["abstract"]
        words = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(documents)
        fits = [(model, table[TEXT]) for model in MODELS.values()]
        fits.append((PULogisticRegression, words))
        each = [[area(m(), X, s, y) for m, X in fits] for s in half_labeled(y, runs)]
        areas[f"{name} ({y.sum()})"] = np.mean(each, axis=0)
    return with_means(["review (positives)", *MODELS, "hand-built"], areas)


def mixed(data: Path, runs: int) -> str:
    """Two simulated columns, each higher by one standard deviation in the positives."""
    areas = {}
    for name, table in reviews(data):
        y, each = table["y"].to_numpy(), []
        for seed, s in enumerate(half_labeled(y, runs)):
            table[["a", "b"]] = np.random.default_rng(seed).normal(y, 1, (2, len(y))).T
            parts = TEXT, ["a", "b"], [*TEXT, "a", "b"]
            each.append([area(PUSmoothClassifier(), table[k], s, y) for k in parts])
        areas[name] = np.mean(each, axis=0)
    return with_means(["review", "text", "numbers", "both"], areas)


def shops(levels: int, rows: int, seed: int = 0) -> tuple[pd.DataFrame, Labels]:
    """Each row's shop, sex and label; and its class."""
    rng = np.random.default_rng(seed)
    shop, sex = rng.integers(levels, size=rows), rng.integers(2, size=rows)
    y = rng.random(rows) < expit(2 * rng.normal(size=levels)[shop] + 1.5 * sex - 1)
    table = {"shop": np.char.add("shop ", shop.astype(str)), "sex": sex}
    return pd.DataFrame(table).assign(s=hide_labels(y, 0.4, random_state=seed)), y


def disagreement(model: Any, table: pd.DataFrame) -> tuple[float, float, float]:
    """The count from the rows and from their table of counts, and the largest
    difference between the two fits' probabilities."""
    cells, features = table.value_counts().reset_index(), ["shop", "sex"]
    counts, chances = [], []
    for rows, weight in (table, None), (cells, cells["count"]):
        fitted, X, s = (
            model().fit(rows[features], rows["s"], weight),
            rows[features],
            rows["s"],
        )
        counts.append(count_hidden(fitted, X, s, sample_weight=weight)["hidden"][0])
        chances.append(fitted.predict_proba(cells[features])[:, 1])
    return counts[0], counts[1], np.abs(chances[0] - chances[1]).max()


def counts(_: Path, runs: int) -> str:
    lines = []
    for levels, rows in SHOPS:
        table, y = shops(levels, rows)
        line = [f"{levels:,}", f"{rows:,}", f"{y.sum() - table['s'].sum():,}"]
        for model in MODELS.values():
            of_rows, of_counts, apart = disagreement(model, table)
            line += [f"{of_rows:,.0f} and {of_counts:,.0f}", f"{apart:.0e}"]
        lines.append(line)
    head = [cell for name in MODELS for cell in (name, "apart")]
    return markdown(["shops", "rows", "hidden", *head], lines)


def main(argv: Sequence[str] | None = None) -> None:
    parts = {"text": (text, 5), "mixed": (mixed, 5), "counts": (counts, 1)}
    run_parts("bench.accuracy.columns", __doc__, parts, argv)


if __name__ == "__main__":
    main()

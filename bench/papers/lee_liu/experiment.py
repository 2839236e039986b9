"""One group against the rest, by each of the five methods."""

import zlib

import numpy as np
from sklearn.metrics import f1_score
from sklearn.svm import OneClassSVM

from bench.data.newsgroups import Corpus
from bench.papers.lee_liu.spy_em import fit_spy_em
from pufast import LeeLiuClassifier
from pufast._data.data import read
from pufast._solvers.minimize import penalty_path
from pufast._solvers.proximal import Columns
from pufast._solvers.result import Limits
from pufast.datasets import hide_labels

COLUMNS = ("Best in hindsight", "Criterion", "Weighted error", "S-EM", "One-class SVM")
PUBLISHED = {
    0.3: (0.757, 0.754, 0.646, 0.661, 0.15),
    0.7: (0.675, 0.659, 0.619, 0.59, 0.153),
}  # by the share of positives hidden


def run_task(corpus: Corpus, group: str, hidden: float, seed: int) -> list[float]:
    """The F score on the test rows' true classes, for each of `COLUMNS`."""
    rng = np.random.default_rng([zlib.crc32(group.encode()), round(100 * hidden), seed])
    y = corpus.groups == group
    seen, test = np.split(rng.permutation(len(y)), [round(0.7 * len(y))])
    train, validation = np.split(np.arange(len(seen)), [round(0.5 * len(y))])
    X, X_test = corpus.X[seen], corpus.X[test]
    s = hide_labels(y[seen], 1 - hidden, random_state=rng) == 1

    def f_score(positive: np.ndarray) -> float:
        return float(f1_score(y[test], positive, zero_division=0))

    model = LeeLiuClassifier(cv=[(train, validation)]).fit(X, s)
    # The refit at every C, which the other two ways of choosing C look up.
    design = read(X, s, None).balanced().design(True, threads=1)
    refits = []
    limits = Limits(model.tol, model.max_iter)
    for result in penalty_path(Columns(design), model.Cs_, 0.0, 1.0, limits):
        coef, intercept = design.to_model(result.theta)
        refits.append(f_score(X_test @ coef + intercept > 0))

    return [
        max(refits),
        f_score(model.predict(X_test)),
        refits[np.argmin(model.weighted_errors_)],
        f_score(fit_spy_em(corpus.counts[seen], s, rng).predict(corpus.counts[test])),
        f_score(OneClassSVM(kernel="linear").fit(X[s]).predict(X_test) > 0),
    ]

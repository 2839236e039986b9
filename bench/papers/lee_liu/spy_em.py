"""S-EM (Liu, Lee, Yu and Li, 2002): naive Bayes, spies and expectation-maximisation."""

from typing import Any

import numpy as np
from sklearn.naive_bayes import MultinomialNB

from pufast._types import Flags

SPY_SHARE = 0.1  # of the labeled rows, hidden among the unlabeled
NOISE = 0.15  # the share of spies allowed to fall among the likely negatives
SPY_STEPS, FINAL_STEPS = 2, 4


def fit_spy_em(counts: Any, labeled: Flags, rng: np.random.Generator) -> MultinomialNB:
    """A classifier of term counts, with classes False and True."""
    negative = _likely_negatives(counts, labeled, rng)
    model = _naive_bayes(counts, 1.0 * labeled, 1.0 * negative)
    for _ in range(FINAL_STEPS - 1):
        following = _em_step(model, counts, labeled)
        if _is_worse(following.predict(counts), model.predict(counts), labeled):
            break
        model = following
    return model


def _likely_negatives(counts: Any, labeled: Flags, rng: np.random.Generator) -> Flags:
    """The unlabeled rows that look less positive than nearly all the spies."""
    rows = rng.permutation(np.flatnonzero(labeled))
    spies = rows[: max(round(SPY_SHARE * len(rows)), 1)]
    known = labeled.copy()
    known[spies] = False
    model = _naive_bayes(counts, 1.0 * known, 1.0 * ~known)
    for _ in range(SPY_STEPS - 1):
        model = _em_step(model, counts, known)
    # Log-odds, since the probabilities of long messages round to 0 or 1.
    log_odds = np.diff(model.predict_joint_log_proba(counts)).ravel()
    return ~labeled & (log_odds < np.quantile(log_odds[spies], NOISE))


def _naive_bayes(
    counts: Any, positive: np.ndarray, negative: np.ndarray
) -> MultinomialNB:
    """Fit to rows that count towards each class with the given weights."""
    model, classes = MultinomialNB(), [False, True]
    for label, weight in zip(classes, (negative, positive), strict=True):
        with np.errstate(divide="ignore"):  # the second class is empty at first
            model.partial_fit(counts, np.full(len(weight), label), classes, weight)
    return model


def _em_step(model: MultinomialNB, counts: Any, known: Flags) -> MultinomialNB:
    positive = np.where(known, 1.0, model.predict_proba(counts)[:, 1])
    return _naive_bayes(counts, positive, 1 - positive)


def _is_worse(new: Flags, old: Flags, labeled: Flags) -> bool:
    """Whether the error, P(f=1) - P(y=1) + 2 P(f=0|y=1) P(y=1), seems to have risen."""
    prior = old[~labeled].mean()
    recall_gain = new[labeled].mean() - old[labeled].mean()
    return bool(new[~labeled].mean() - prior > 2 * recall_gain * prior)

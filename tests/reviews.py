"""Small piles whose classes are known, and a reviewer who works through them."""

import numpy as np

_RNG = np.random.default_rng(0)
Y = 1 * (_RNG.random(1000) < 0.15)
S = Y * (_RNG.random(1000) < 0.3)
X = _RNG.normal(size=(1000, 3)) + np.outer(Y, [2.5, 1.5, 0])


def documents(n=500, positives=50, known=2, seed=0):
    """(texts, s, y). The positives lean towards every tenth word."""
    rng = np.random.default_rng(seed)
    words = np.array([f"{j}x" for j in range(600)])
    usual = 1 / np.arange(10, 610)
    rates = usual, usual * np.where(np.arange(600) % 10 == 9, 6, 1)
    y = 1 * (rng.permutation(n) < positives)
    texts = [" ".join(rng.choice(words, 40, p=rates[k] / rates[k].sum())) for k in y]
    return texts, y * (y.cumsum() <= known), y


def work(review, y, n, rounds=1):
    for _ in range(rounds):
        rows = review.next(n)
        review.record(rows, y[rows])
    return rows


def measure(review, y, n):
    rows = review.sample(n)
    review.record(rows, y[rows])
    return rows

"""A study in which insurance decides who is diagnosed, and not who is ill."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

SLOPES, LABEL_EFFECT = np.array([1.5, -1.0]), logit(0.7) - logit(0.3)


def insurance(n=4000, seed=0):
    """(X, s, y)."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["age", "fitness"])
    y = rng.random(n) < expit(X.to_numpy() @ SLOPES - 0.5)
    insured = rng.random(n) < 0.6
    s = y & (rng.random(n) < np.where(insured, 0.7, 0.3))
    return X.assign(insured=1.0 * insured), s.astype(int), y.astype(int)

"""Wilson's interval for many counts at once."""

import numpy as np

from pufast._inference.sampling.base import squared_quantile
from pufast._types import Floats


def wilson_ends(share: Floats, variance: Floats, level: float) -> Floats:
    """Shape (2, n). `variance` is 1 / the effective sample size, from 0 to inf."""
    pull = squared_quantile(level) * np.minimum(variance, 1e100)
    middle, half = share + pull / 2, np.sqrt(pull * (share * (1 - share) + pull / 4))
    # The lower end in this form is exactly 0 for a share of 0.
    low = share**2 / np.maximum(middle + half, 1e-300)
    high = np.where(share < 1, (middle + half) / (1 + pull), 1)
    return np.array([np.minimum(low, share), np.clip(high, share, 1)])

"""The likelihood of one row: P(s=1|x) = c sigmoid(z), z being the linear predictor.

A row's loss is minus its log-likelihood. The formulas are in `_kernels/loss.pxi`.
"""

import math
from typing import NamedTuple

import numpy as np

from pufast._kernels.per_row import loss_terms
from pufast._types import Flags, Floats


class RowLoss(NamedTuple):
    """Each row's loss and its derivatives in z and u = log c, times its weight."""

    value: Floats
    dz: Floats
    du: Floats
    dz2: Floats
    dzdu: Floats
    du2: Floats


def row_loss(
    z: Floats, labeled: Flags, log_c: float = 0.0, weight: Floats | None = None
) -> RowLoss:
    """At c = 1 this is the logistic loss."""
    return RowLoss(*loss_terms(z, labeled, log_c, weight, len(RowLoss._fields)))


def loss_values(z: Floats, labeled: Flags, log_c: float = 0.0) -> Floats:
    """`row_loss` without the memory that its derivatives take."""
    return loss_terms(z, labeled, log_c, None, 1)[0]


def unlabeled_log_odds(c: float, z: Floats) -> Floats:
    """Of P(y=1 | x, s=0)."""
    return z + (math.log1p(-c) if c < 1 else -math.inf)


def label_log_odds(c: float, z: Floats) -> Floats:
    """Of P(s=1 | x)."""
    return math.log(c) - np.logaddexp(-z, math.log1p(-c) if c < 1 else -math.inf)

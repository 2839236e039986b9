"""What a table of labels against predictions says about the true classes."""

import numpy as np

from pufast._types import Flags, Floats


def count_outcomes(labeled: Flags, positive: Flags, weight: Floats | None) -> Floats:
    """The weight of the rows by [labeled, predicted positive]; tables can be added."""
    counts = np.bincount(2 * labeled + positive, weight, minlength=4)
    return counts.reshape(2, 2).astype(np.float64)


class Rates:
    """The rates of a table that holds both labeled and unlabeled rows."""

    def __init__(self, table: Floats) -> None:
        (rejected, raised), (missed, found) = table.tolist()
        total = (rejected + raised) + (missed + found)
        self.share: float = (missed + found) / total
        self.predicted: float = (raised + found) / total
        self.recall: float = found / (missed + found)
        self.criterion = self.recall**2 / self.predicted if found else 0.0
        unlabeled_error = raised / (rejected + raised) if raised else 0.0
        self.weighted_error: float = (1 - self.recall + unlabeled_error) / 2

    def precision(self, c: float) -> float:
        prior = min(self.share / c, 1.0)
        return min(self.recall * prior / self.predicted, 1.0) if self.recall else 0.0

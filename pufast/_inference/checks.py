"""Checks that can be wrong, at known rates.

An audit estimates how many rows would be *answered* positive, as it would for checks
without error. Rogan and Gladen's correction turns that into the true positives.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from pufast._types import Flags, Floats


class Check(NamedTuple):
    """The chances that a positive is answered 1, and that a negative is answered 0."""

    sensitivity: float = 1.0
    specificity: float = 1.0

    @property
    def youden(self) -> float:
        """Youden's index: P(answer 1 | positive) - P(answer 1 | negative)."""
        return self.sensitivity - (1 - self.specificity)

    def answers(self, positives: Any, rows: Any = 1.0) -> Any:
        """The expected number of 1s from `rows` rows, `positives` of them positive."""
        return (1 - self.specificity) * rows + self.youden * positives

    def positives(self, answers: Any, rows: Any = 1.0) -> Any:
        """The inverse of `answers`, which chance can take below 0 or above `rows`."""
        return (answers - (1 - self.specificity) * rows) / self.youden

    def posterior(self, probability: Floats, answer: Flags) -> Floats:
        """Each row's chance of being positive, once it has this answer."""
        if self == EXACT:
            return answer.astype(np.float64)
        yes = probability * np.where(answer, self.sensitivity, 1 - self.sensitivity)
        no = np.where(answer, 1 - self.specificity, self.specificity)
        no = no * (1 - probability)
        return np.where(yes + no > 0, yes / np.maximum(yes + no, 1e-300), answer)

    def noise(self, positives: Any, rows: Any, squared_weight: Any) -> Any:
        """The variance that wrong answers would leave in a count of all these rows."""
        share = np.clip(positives / np.maximum(rows, 1e-300), 0, 1)
        yes, no = (rate * (1 - rate) for rate in self)
        return squared_weight * (share * yes + (1 - share) * no) / self.youden**2

    def correct(
        self, answers: Any, ends: Floats, rows: Any, noise: Any, level: float
    ) -> tuple[Any, Floats]:
        """The positives and their interval, from the answers and their `ends`."""
        if self == EXACT:
            return answers, ends
        spread = ndtri((1 + level) / 2) * np.sqrt(noise)
        down, up = np.hypot((ends - answers) / self.youden, spread)
        centre = self.positives(answers, rows)
        positives = np.clip(centre, 0, rows)
        # An estimate beyond a bound must not leave an interval of no width.
        low, high = np.minimum(centre, rows) - down, np.maximum(centre, 0) + up
        return positives, np.clip([low, high], 0, rows)


EXACT = Check()

"""Figures of fitted models. They need matplotlib, from the `plot` extra.

Each function draws on `ax`, or on a new figure if that is None, and returns the axes.
A model may be the last step of a Pipeline, whose feature names are then used.
"""

from pufast.plot._coefficients import coefficients, path
from pufast.plot._convergence import convergence
from pufast.plot._effects import effects
from pufast.plot._evidence import evidence
from pufast.plot._rows import gains, labeled_share

__all__ = [
    "coefficients",
    "convergence",
    "effects",
    "evidence",
    "gains",
    "labeled_share",
    "path",
]


def __dir__() -> list[str]:
    return __all__

"""Figures of fitted models. They need matplotlib, from the `plot` extra.

Each function draws on `ax`, or on a new figure if that is None, and returns the axes.
A model may be the last step of a Pipeline, whose feature names are then used.
"""

from pufast.plot._effects import effects
from pufast.plot._labels import evidence, gains, labeled_share
from pufast.plot._linear import coefficients, convergence, path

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

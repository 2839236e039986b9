"""Warnings, which point at the line that called pufast; and a missing extra's error."""

import os
import sys
import warnings
from importlib import import_module
from typing import Any

_PACKAGE = os.path.dirname(__file__) + os.sep


class UncertainFrequencyWarning(UserWarning):
    """The data say little about the label frequency c, and so about the prior.

    In a single sample, the 95% interval of c spans more than a factor of 3, or most of
    its possible range from P(s=1) to 1. In case-control samples, the prior's interval
    spans more than a factor of 3. The ranking of the rows is still of use.
    """


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def import_extra(module: str, user: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{user} needs {module.partition('.')[0]}. Install the {extra} extra with "
            f'`pip install ".[{extra}]"` in a clone of pufast.'
        ) from error

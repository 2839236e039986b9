"""Every warning is raised here, and points at the line that called pufast."""

import os
import sys
import warnings

_PACKAGE = os.path.dirname(__file__) + os.sep


class UncertainFrequencyWarning(UserWarning):
    """The data say little about the label frequency c, and so about the prior."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)

"""Find and count the hidden positives in positive and unlabeled data."""

import copyreg as _copyreg

from pufast import _threads, kernels, metrics  # noqa: F401  (_threads must come first)
from pufast._config import show_config
from pufast._config import warn_if_slow as _warn_if_slow
from pufast._estimators.audited import AuditedClassifier
from pufast._estimators.calibrated import PUCalibratedClassifier
from pufast._estimators.frequency import ElkanNoto, TopBin
from pufast._estimators.joint import JointClassifier
from pufast._estimators.lee_liu import LeeLiuClassifier
from pufast._estimators.logistic import PULogisticRegression
from pufast._estimators.logistic_cv import PULogisticRegressionCV
from pufast._estimators.smooth import PUSmoothClassifier
from pufast._estimators.tice import TIcE
from pufast._estimators.weighted import WeightedLogisticRegression
from pufast._export.functions import to_onnx, to_sql
from pufast._io.files import load, save
from pufast._queries import (
    coef_table,
    count_hidden,
    draw_audit,
    gains,
    precision_recall,
)
from pufast._review.review import Review
from pufast._version import __version__
from pufast._warnings import UncertainFrequencyWarning

__all__ = [
    "AuditedClassifier",
    "ElkanNoto",
    "JointClassifier",
    "LeeLiuClassifier",
    "PUCalibratedClassifier",
    "PULogisticRegression",
    "PULogisticRegressionCV",
    "PUSmoothClassifier",
    "Review",
    "TIcE",
    "TopBin",
    "UncertainFrequencyWarning",
    "WeightedLogisticRegression",
    "__version__",
    "coef_table",
    "count_hidden",
    "draw_audit",
    "gains",
    "kernels",
    "load",
    "metrics",
    "precision_recall",
    "save",
    "show_config",
    "to_onnx",
    "to_sql",
]


def _new(name: str) -> object:
    """An empty object of a public class. Pickles call this, so it cannot move."""
    return object.__new__(globals()[name])


def _reduce(model: object) -> tuple:
    return _new, (type(model).__name__,), model.__getstate__()


# Pickles then name no private module, which leaves later releases free to move them.
for _kind in map(globals().get, __all__):
    if isinstance(_kind, type) and not issubclass(_kind, Warning):
        _copyreg.pickle(_kind, _reduce)

_warn_if_slow()

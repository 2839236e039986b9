"""Fast, accurate logistic regression for positive and unlabeled data."""

from pufast import _threads, kernels, metrics  # noqa: F401  (_threads must come first)
from pufast._config import show_config
from pufast._counts.count import count_hidden
from pufast._counts.draw import draw_audit
from pufast._counts.gains import gains
from pufast._estimators.audited import AuditedClassifier
from pufast._estimators.calibrated import PUCalibratedClassifier
from pufast._estimators.label_frequency.elkan_noto import ElkanNoto
from pufast._estimators.label_frequency.tice import TIcE
from pufast._estimators.label_frequency.top_bin import TopBin
from pufast._estimators.linear.joint import JointClassifier
from pufast._estimators.linear.lee_liu import LeeLiuClassifier
from pufast._estimators.linear.logistic import PULogisticRegression
from pufast._estimators.linear.logistic_cv import PULogisticRegressionCV
from pufast._estimators.linear.weighted import WeightedLogisticRegression
from pufast._estimators.smooth import PUSmoothClassifier
from pufast._io.files import load, save
from pufast._reports.coefficients import coef_table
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
    "save",
    "show_config",
]

# Pickles then name the public path, which outlives any private one.
for _name in __all__:
    if callable(globals()[_name]):
        globals()[_name].__module__ = __name__

"""The classifiers that the tests of inputs, scikit-learn and processes run on."""

from dataclasses import dataclass

import pytest

from pufast import (
    AuditedClassifier,
    JointClassifier,
    LeeLiuClassifier,
    PUCalibratedClassifier,
    PULogisticRegression,
    PULogisticRegressionCV,
    WeightedLogisticRegression,
)


@dataclass
class AllRows:
    """One split that, unlike shuffled folds, does not depend on the rows' order."""

    def split(self, X, y):
        return [(range(len(y)), range(len(y)))]


# A new classifier needs only a line here. C is finite, so that a minimum exists.
CLASSIFIERS = {
    "newton": PULogisticRegression(C=1.0),
    "lasso": PULogisticRegression(C=1.0, l1_ratio=0.8),
    "path": PULogisticRegressionCV([0.5, 1.0], 0.5, cv=AllRows()),
    "default": PULogisticRegression(),
    "weighted": WeightedLogisticRegression(C=1.0),
    "lee-liu": LeeLiuClassifier(cv=AllRows()),
    "cccp": JointClassifier("cccp", C=1.0),
    "mm": JointClassifier("mm", C=1.0),
    "lbfgs": JointClassifier("lbfgs", C=1.0),
    "calibrated": PUCalibratedClassifier(
        PULogisticRegression(C=1.0, label_frequency=1.0), cv=AllRows()
    ),
    "audited": AuditedClassifier(PULogisticRegression(C=1.0)),
}


def with_params(model, **params):
    """Set parameters, or skip the test for a classifier that has not got them."""
    missing = params.keys() - model.get_params().keys()
    if missing:
        pytest.skip(f"{type(model).__name__} has no {', '.join(sorted(missing))}")
    return model.set_params(**params)

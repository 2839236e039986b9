"""What the tests of raw tables share."""

import pytest
from sklearn.metrics import roc_auc_score

from pufast import PULogisticRegression, PUSmoothClassifier

both_models = pytest.mark.parametrize(
    "kind", [PULogisticRegression, PUSmoothClassifier]
)
strict = pytest.mark.filterwarnings(
    "error::UserWarning", "error::RuntimeWarning", "ignore:The data say little"
)


def hidden_area(model, X, s, y):
    """The AUC among the unlabeled rows."""
    return roc_auc_score(y[s == 0], model.decision_function(X)[s == 0])

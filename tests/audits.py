"""Audits of simulated rows, whose true classes are known."""

import numpy as np
from sklearn.frozen import FrozenEstimator

from pufast import AuditedClassifier, draw_audit
from pufast.datasets import make_pu_classification


def uneven_labels(n=1500, seed=0, **options):
    """(X, s, y), where only rows with a high first feature can get a label."""
    X, s, y = make_pu_classification(n, 3, random_state=seed, **options)
    return X, s * (X[:, 0] > 0), y


def audit(model, X, s, y, n=100, seed=0, weight=None):
    """The fitted `model`, corrected by an audit of n rows."""
    drawn = draw_audit(model, X, s, n, sample_weight=weight, random_state=seed)
    truth = np.where(drawn > 0, y, np.nan)
    audited = AuditedClassifier(FrozenEstimator(model))
    return audited.fit(X, s, weight, audit=truth, audit_weight=drawn)


def covers(table, truth):
    return (table["low"] - 1e-6 <= truth) & (truth <= table["high"] + 1e-6)


def assert_same_table(found, expected, rtol=1e-6):
    assert list(found) == list(expected)
    for name, column in expected.items():
        if name == "group":
            assert list(map(str, found[name])) == list(map(str, column))
        else:
            np.testing.assert_allclose(found[name], column, rtol=rtol, err_msg=name)

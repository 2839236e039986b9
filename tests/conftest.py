"""Fixtures for tests that every classifier must pass."""

import os

import pytest
from classifiers import CLASSIFIERS
from sklearn.base import clone

from pufast.datasets import make_pu_classification

os.environ["MPLBACKEND"] = "Agg"  # or a desktop would open windows


@pytest.fixture(params=CLASSIFIERS)
def classifier(request):
    """Each classifier in turn, not yet fitted."""
    return clone(CLASSIFIERS[request.param])


@pytest.fixture
def sample():
    """(X, s, y) from the model, with half of the positives labeled."""
    return make_pu_classification(800, 3, correlation=0.3, random_state=0)

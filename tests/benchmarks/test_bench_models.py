"""The benchmarks of the smooth model and of uneven labelling measure what they say."""

import numpy as np
import pytest
from scipy.special import expit

from bench.accuracy import columns, labelling, maxent, smooth
from bench.data.tasks import Task
from pufast import PULogisticRegression, PUSmoothClassifier
from pufast.datasets import make_pu_classification


def test_clustered_rows_still_follow_the_model():
    studies = [labelling.simulate(seed, False, True) for seed in range(20)]
    X, s, y = (
        np.concatenate(parts) for parts in zip(*(t[:3] for t in studies), strict=True)
    )
    chance = expit(X[:, :3] @ labelling.SLOPES + labelling.INTERCEPT)
    assert np.polyfit(chance, y, 1) == pytest.approx([1, 0], abs=0.02)
    assert s[(y == 1) & (X[:, 3] == 0)].mean() == pytest.approx(0.3, abs=0.02)


def test_coverage_counts_hits():
    model = PULogisticRegression(label_features=[-1], robust=True)
    found = [labelling.hits(model, labelling.simulate(k, True, True)) for k in range(5)]
    assert 0.7 < np.mean(found) <= 1


def test_scores_are_on_the_true_classes():
    X, s, y = make_pu_classification(3000, 2, random_state=0)
    task = Task("simulated", 0.5, 0, X[:1500], s[:1500], y[:1500], X[1500:], y[1500:])
    brier, area, error, _ = smooth.scores(smooth.SMOOTH, PUSmoothClassifier(), task)
    assert (brier < 0.16, area > 0.85, error < 0.12) == (True, True, True)


@pytest.mark.parametrize("module", [columns, labelling, maxent, smooth])
def test_missing_data_is_named(module, tmp_path, capsys):
    part = {columns: "text", labelling: "natural", maxent: "maxent", smooth: "real"}[
        module
    ]
    with pytest.raises(SystemExit):
        module.main(["--data", str(tmp_path), "--only", part])
    assert "data.md" in capsys.readouterr().err

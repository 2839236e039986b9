"""The benchmarks of the models and of uneven labelling measure what they say."""

import numpy as np
import pytest
from scipy.special import expit, logit

from bench.accuracy import columns, labelling, maxent, prior, smooth, survey
from bench.data import surfaces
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


def test_weighted_surveys_of_the_villages_stand_for_their_population():
    people, rng = survey.simulated(), np.random.default_rng(0)
    samples = [survey.survey_villages(rng) for _ in range(40)]
    totals = np.mean([(rows.weight.sum(), rows.weight @ rows.y) for rows in samples], 0)
    assert totals == pytest.approx([len(people.y), people.y.sum()], rel=0.03)
    assert np.mean([rows.y.mean() for rows in samples]) > 1.15 * people.y.mean()


def test_a_wider_table_only_adds_idle_columns():
    """Or the step from one width to the next would compare different samples."""
    narrow, _, truth = prior.simulate(300, 4, 3, 0)
    wide, _, same = prior.simulate(300, 5, 3, 0)
    assert np.array_equal(wide[:, :4], narrow)
    assert np.array_equal(same, truth)
    slopes = np.linalg.lstsq(wide[300:], logit(truth), rcond=None)[0]
    assert slopes == pytest.approx([prior.SIGNAL / 3**0.5] * 3 + [0, 0], abs=1e-9)


@pytest.mark.parametrize("kind", surfaces.KINDS)
def test_simulated_surfaces_have_both_classes_and_a_signal(kind):
    X, truth = surfaces.simulate(kind, 2000, 6, np.random.default_rng(0))
    assert X.shape == (2000, 6)
    assert np.isfinite(X).all()
    assert 0.1 <= truth.mean() <= 0.65
    assert truth.std() > 0.05


@pytest.mark.parametrize(
    ("module", "part"),
    [
        (columns, "text"),
        (labelling, "natural"),
        (maxent, "maxent"),
        (prior, "noise"),
        (smooth, "real"),
        (survey, "resampled"),
    ],
)
def test_missing_data_is_named(module, part, tmp_path, capsys):
    with pytest.raises(SystemExit):
        module.main(["--data", str(tmp_path), "--only", part])
    assert "bench/README.md" in capsys.readouterr().err

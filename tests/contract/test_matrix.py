"""Each estimator, option and storage gives what it gave in 0.2.0, or refuses alike."""

import json
from pathlib import Path

import pytest
from matrix import CASES, MODELS, outcome
from numpy.testing import assert_allclose

RECORDED = json.loads(Path(__file__).with_name("matrix.json").read_text())
# The refusals that have changed: 0.2.0 crashed on the first two, and its advice in the
# others led in a circle.
for storage, kind in ("dask array", "Array"), ("dask frame", "DataFrame"):
    refusal = f"TypeError: X is a Dask {kind}, which"
    RECORDED[f"smooth estimated c | narrow | {storage}"] = {"refused": refusal}
for storage in "array", "sparse", "map":
    refusal = 'ValueError: With C="auto", robust=True takes up to'
    RECORDED[f"robust | wide | {storage}"] = {"refused": refusal}
# Intervals with clusters are now Student's, and so a little wider.
WIDENED = {("robust", "narrow"), ("robust ridge", "narrow")}
# These have another prior, or solve it further. They stay near what they gave, and
# every storage gives what an array gives.
REFITTED = {"estimated c", *(name for name in MODELS if name.startswith("smooth"))}


@pytest.mark.parametrize("case", CASES, ids=" | ".join)
def test_the_outcome_is_the_recorded_one(case):
    if case[0] == "dccp":
        pytest.importorskip("dccp")
    found, expected = outcome(*case), RECORDED[" | ".join(case)]
    assert found.keys() == expected.keys(), found
    is_widened = case[:2] in WIDENED
    if (is_widened or case[0] in REFITTED) and "refused" not in expected:
        for question in expected.keys() & {"c", "proba", "score"}:
            near = 1e-3 if is_widened else 0.1
            assert found[question] == pytest.approx(expected[question], abs=near)
        if is_widened:
            (low, high), (was_low, was_high) = found["prior"], expected["prior"]
            assert was_low - 0.01 < low < was_low
            assert was_high < high < was_high + 0.01
        expected = expected | {
            question: answer
            for question, answer in outcome(*case[:2], "array").items()
            if question != "warnings" and isinstance(expected[question], list | float)
        }
    for question, answer in expected.items():
        if isinstance(answer, str) or question == "warnings":
            assert found[question] == answer
        else:
            assert_allclose(found[question], answer, 1e-3, 1e-5, err_msg=question)

"""The benchmark of reviews runs, on small simulated files."""

import pandas as pd
import pytest

from bench.accuracy import review
from tests.reviews import S, X, Y, documents


@pytest.fixture
def data(tmp_path):
    for folder in "natural", "screening":
        (tmp_path / folder).mkdir()
    table = pd.DataFrame(X).assign(id=range(len(X)), meta_class=Y, s=S, y=Y)
    table.to_csv(tmp_path / "natural" / "people.csv.gz", index=False)
    texts, _, y = documents(900)
    papers = pd.DataFrame({"title": "a", "abstract": texts, "y": y})
    papers.to_csv(tmp_path / "screening" / "papers.csv.gz", index=False)
    return str(tmp_path)


def test_the_tables_are_printed(data, capsys, monkeypatch):
    monkeypatch.setattr(review, "USELESS", [(100, 5)])
    monkeypatch.setattr(review, "LARGE", (2000, 2))
    monkeypatch.setattr(review, "LONG", 30)
    parts = "tables", "stopping", "counts", "speed"
    review.main(["--data", data, "--runs", "1", "--only", *parts])
    lines = capsys.readouterr().out.splitlines()
    at_random, _, found = map(float, lines[2].strip("| ").split(" | ")[1:])
    assert 1.5 * at_random < found <= (Y - S).sum()
    assert sum(line.startswith("| ---") for line in lines) == 4


def test_the_peers_run(data, capsys):
    pytest.importorskip("asreview", reason="It is in the bench extra.")
    review.main(["--data", data, "--runs", "1", "--only", "screening"])
    means = capsys.readouterr().out.splitlines()[3].split(" | ")
    assert max(map(float, means[1:3])) < 0.8

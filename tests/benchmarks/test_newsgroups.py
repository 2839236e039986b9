"""The newsgroups benchmark, on a small simulated corpus."""

import gzip
import json

import numpy as np
import pytest
from scipy import sparse

from bench.data.newsgroups import load_corpus
from bench.papers.lee_liu.__main__ import main
from bench.papers.lee_liu.experiment import run_task


@pytest.fixture
def data(tmp_path):
    """Three groups, each with ten terms that it favours."""
    group = np.arange(3).repeat(200)
    rate = np.where(np.arange(30) // 10 == group[:, None], 2.0, 0.1)
    counts = sparse.csr_matrix(np.random.default_rng(0).poisson(rate))
    folder = tmp_path / "newsgroups"
    folder.mkdir()
    sparse.save_npz(folder / "counts.npz", counts)
    with gzip.open(folder / "groups.csv.gz", "wt") as file:
        file.write("\n".join(["group", *np.array(["a", "b", "c"])[group]]))
    return tmp_path


def test_every_method_finds_a_clear_group_and_repeats(data):
    corpus = load_corpus(data)
    scores = run_task(corpus, "b", 0.3, seed=0)
    assert min(scores[:4]) > 0.9
    assert scores[4] > 0.5  # the one-class SVM rejects half of its own class
    assert scores[0] == max(scores[:3])
    assert run_task(corpus, "b", 0.3, seed=0) == scores


def test_a_run_resumes_from_saved_tasks(data, capsys):
    arguments = ["--data", str(data), "--output", str(data / "out"), "--quick"]
    main(arguments)
    first = capsys.readouterr().out
    assert "| 70% | here, 2 groups |" in first
    assert "| 30% | published | 0.757 | 0.754 | 0.646 | 0.661 | 0.15 |" in first
    for path in data.glob("out/*/*.json"):
        path.write_text(json.dumps(dict.fromkeys(json.loads(path.read_text()), 0.125)))
    main(arguments)
    assert capsys.readouterr().out.count("0.125 ± 0.000") == 10
    main([*arguments, "--fresh"])
    assert capsys.readouterr().out == first


def test_raw_messages_keep_the_subject_and_the_body(tmp_path):
    for group in ("a", "b"):
        folder = tmp_path / "20news-18828" / group
        folder.mkdir(parents=True)
        for number in range(3):
            text = "From: sender\nSubject: Orbit\n\nthe orbit of café café café\n"
            (folder / str(number)).write_text(text, encoding="latin-1")
    corpus = load_corpus(tmp_path)
    assert corpus.counts.toarray().tolist() == [[3, 2]] * 6
    assert corpus.groups.tolist() == list("aaabbb")


def test_missing_data_names_the_remedy(tmp_path):
    with pytest.raises(SystemExit, match="Point --data"):
        main(["--data", str(tmp_path)])

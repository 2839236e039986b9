"""The benchmark of audits runs, on small simulated files."""

import numpy as np
import pandas as pd

from bench.accuracy import audit
from bench.data.natural import CONDITIONS, load_survey, locate
from pufast.datasets import make_pu_classification


def test_the_tables_are_printed(tmp_path, capsys, monkeypatch):
    X, s, y = make_pu_classification(1200, 2, random_state=0)
    table = pd.DataFrame({"age": 50 + 15 * X[:, 0], "bmi": X[:, 1], "gold_test": y})
    for k, name in enumerate(["race", "sex", "insured"]):
        table[name] = np.where(np.arange(1200) >> k & 1, "yes", "no")
    table = table.assign(seqn=0, cycle=0, weight=2.0, stratum=0, psu=0, s=s, y=y)
    for folder in "natural", "uci":
        (tmp_path / folder).mkdir()
    for name in CONDITIONS:
        table.to_csv(locate(tmp_path, name), index=False)
    table[["age", "bmi", "y"]].to_csv(tmp_path / "uci" / "spambase.csv.gz", index=False)
    assert load_survey(tmp_path, "diabetes").X.shape == (1200, 8)

    monkeypatch.setattr(audit, "CONDITIONS", CONDITIONS[:1])
    parts = "natural", "spambase", "hard", "simulated"
    audit.main(["--data", str(tmp_path), "--draws", "1", "--only", *parts])
    lines = capsys.readouterr().out.splitlines()
    first = next(line for line in lines if line.startswith("| diabetes"))
    assert float(first.split(" | ")[1]) < 0.08  # the error in prevalence
    assert sum(line.startswith("| ---") for line in lines) == 6

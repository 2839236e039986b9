"""The examples of a review run, on their simulations and on files."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from examples import leads, screening
from tests.reviews import documents


def test_leads(capsys):
    leads.main()
    last = re.search(r"Day 5: (\d+) .* \((\S+) to (\S+)\)", capsys.readouterr().out)
    found, low, high = (int(number.replace(",", "")) for number in last.groups())
    _, customer, outcome = leads.simulate()
    assert found > 400
    assert low < np.nansum(outcome[customer == 0]) / 0.95 - found < high


def test_simulated_screening(capsys):
    screening.main([])
    summary = capsys.readouterr().out
    assert int(re.search(r"positives found +(\d+)", summary)[1]) >= 0.95 * 97
    assert int(re.search(r"not yet checked +(\d+)", summary)[1]) > 150


def test_screening_goes_on_from_its_log(tmp_path, monkeypatch, capsys):
    texts, (known, pile, log) = documents(60)[0], (tmp_path / name for name in "kpl")
    known.write_text(texts[0])
    pile.write_text("\n".join(text + "\x1b[2J" for text in texts[1:]))
    for keys in "y\nwhat?\nNo\nq\n", "s\nn\n":
        monkeypatch.setattr("sys.stdin", io.StringIO(keys))
        screening.main([str(known), str(pile), "--log", str(log)])
    assert pd.read_csv(log)["answer"].fillna(-1).tolist() == [1, 0, -1, 0]
    assert "\x1b" not in capsys.readouterr().out

    pile.write_text("\n".join(texts[2:]))
    with pytest.raises(SystemExit):
        screening.main([str(known), str(pile), "--log", str(log)])
    assert "other rows" in capsys.readouterr().err

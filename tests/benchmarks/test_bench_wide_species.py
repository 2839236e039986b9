"""The benchmarks of wide and case-control data run, on small simulated files."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bench.accuracy import case_control, species, wide
from pufast.datasets import make_pu_classification


def table(capsys):
    head, _, *rows = (
        line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()
    )
    return [dict(zip(head, row, strict=True)) for row in rows]


def test_wide(tmp_path, capsys):
    groups = np.arange(1200) % 3
    rates = np.where(np.arange(1100) % 3 == groups[:, None], 0.08, 0.01)
    (folder := tmp_path / "newsgroups").mkdir()
    counts = sparse.csr_array(np.random.default_rng(0).poisson(rates))
    sparse.save_npz(folder / "counts.npz", counts)
    with gzip.open(folder / "groups.csv.gz", "wt") as file:
        file.write("\n".join(["group", *map(str, groups)]))
    wide.main(["--data", str(tmp_path), "--quick"])
    assert [float(row["F"]) > 0.9 for row in table(capsys)] == [True] * 3


def test_species(tmp_path, capsys):
    X, _, y = make_pu_classification(3000, 3, intercept=-1, random_state=0)
    sites = pd.DataFrame(X, columns=["a", "b", "c"])
    seen = sites[:1000].assign(species=np.where(y[:1000], "fir", "oak"))
    survey = sites.assign(fir=y, oak=1 - y)[2000:]
    (folder := tmp_path / "real_pu").mkdir()
    parts = {"presence": seen, "background": sites[1000:2000], "test": survey}
    for part, frame in parts.items():
        frame.to_csv(folder / f"disdat_swi_{part}.csv.gz", index=False)
    species.main(["--data", str(tmp_path), "--regions", "swi"])
    assert [float(row["pufast"]) > 0.85 for row in table(capsys)] == [True] * 2


def test_coverage(capsys):
    case_control.main(["--trials", "2"])
    assert np.mean([float(row["slopes"]) for row in table(capsys)]) > 0.8


@pytest.mark.parametrize("module", [wide, species])
def test_missing_data_is_named(module, tmp_path):
    with pytest.raises(SystemExit, match="Point --data"):
        module.main(["--data", str(tmp_path)])

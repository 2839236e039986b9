"""The benchmark of wide fits runs, on a small simulated corpus."""

import gzip

import numpy as np
import pytest
from scipy import sparse

from bench.speed import wide


@pytest.mark.filterwarnings("ignore:The data say little")
def test_each_row_is_printed(tmp_path, capsys):
    groups = np.arange(900) % 2
    rates = np.where(np.arange(1100) % 2 == groups[:, None], 0.08, 0.01)
    (folder := tmp_path / "newsgroups").mkdir()
    counts = sparse.csr_array(np.random.default_rng(0).poisson(rates))
    sparse.save_npz(folder / "counts.npz", counts)
    with gzip.open(folder / "groups.csv.gz", "wt") as file:
        file.write("\n".join(["group", *(wide.GROUPS[k].group for k in groups)]))
    wide.main(["--data", str(tmp_path), "--repeats", "1"])
    *searches, empty = capsys.readouterr().out.splitlines()[2:]
    assert [float(row.split()[-2]) > 0.9 for row in searches] == [True, True]
    assert "8,388,608 columns" in empty

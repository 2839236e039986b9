"""The text and species examples run, on their simulations and on files."""

import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name, capsys):
    """Its simulated data, and a function from its arguments to its output."""
    module = runpy.run_path(str(EXAMPLES / f"{name}.py"))

    def run(*arguments):
        capsys.readouterr()
        module["main"]([*map(str, arguments)])
        return capsys.readouterr().out

    return module["simulate"](), run


def test_text(tmp_path, capsys):
    (known, unlabeled), run = example("text", capsys)
    expected = run()
    assert int(re.search(r"about (\d+)", expected)[1]) == pytest.approx(400, abs=80)
    assert re.search(r"Telling words:( topic\d+){8}", expected)

    folder, lines = tmp_path / "known", tmp_path / "unlabeled.txt"
    folder.mkdir()
    for number, document in enumerate(known):
        (folder / f"{number:03}.txt").write_text(document)
    lines.write_bytes("\r\n\r\n".join(unlabeled).encode("utf-8-sig"))
    assert expected.endswith(run(folder, lines))

    lines.write_bytes("café".encode("cp1252"))
    with pytest.raises(SystemExit):
        run(folder, lines)
    assert "Set --encoding" in capsys.readouterr().err


def test_species(tmp_path, capsys):
    (seen, background), run = example("species", capsys)
    expected = run()
    prior = float(re.search(r"P\(y=1\) +(\S+)", expected)[1])
    assert prior == pytest.approx(0.36, abs=0.06)
    assert "The prior was given" in " ".join(run("--prevalence", 0.36).split())

    paths = tmp_path / "seen.csv", tmp_path / "background.csv"
    seen.assign(species="fir").to_csv(paths[0], index=False)
    background.assign(species="oak").to_csv(
        paths[0], index=False, header=False, mode="a"
    )
    background.iloc[:, ::-1].to_csv(paths[1], index=False, encoding="utf-8-sig")
    found = run(*paths, "--species", "fir")
    assert float(re.search(r"P\(y=1\) +(\S+)", found)[1]) == pytest.approx(prior, 1e-3)

    for arguments, message in (paths, "one of: fir, oak"), (paths[:1], "both paths"):
        with pytest.raises(SystemExit):
            run(*arguments)
        assert message in capsys.readouterr().err

"""The look-alike example runs on simulated data and on a CSV file."""

import re

import numpy as np
import pytest

from examples.customers import main, simulate

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def table():
    people, customer = simulate(2000)
    return people.assign(income=people["income"] / 1000, customer=customer)


def test_the_count_is_that_of_the_simulation(capsys):
    main([])
    line = re.search(r"(?m)^all (.*)", capsys.readouterr().out)[1]
    _, labeled, hidden, *_ = map(float, line.replace(",", "").split())
    assert labeled / (labeled + hidden) == pytest.approx(0.3, abs=0.04)


def test_a_spreadsheet_export_gives_the_same_report(table, tmp_path, capsys):
    path = str(tmp_path / "people.csv")
    table.to_csv(path, index=False)
    main([path])
    expected = capsys.readouterr().out
    assert re.search(r"(?m)^region +\d", expected)

    table["bought"] = np.where(table.pop("customer"), "Yes", "")
    table.to_csv(path, sep=";", decimal=",", index_label="id", encoding="utf-8-sig")
    main([path, "--label", "bought", "--drop", "id", "--sep", ";", "--decimal", ","])
    assert capsys.readouterr().out == expected


@pytest.mark.parametrize(
    ("column", "value", "saved", "message"),
    [
        ("customer", "maybe", {}, "holds 'maybe'"),
        ("age", 30, {"sep": ";"}, "no column 'customer'.*--sep"),
        ("region", "télé", {"encoding": "cp1252"}, "--encoding"),
    ],
)
def test_a_doubtful_file_is_refused(table, tmp_path, column, value, saved, message):
    table = table.astype(object)
    table.loc[7, column] = value
    table.to_csv(tmp_path / "people.csv", index=False, **saved)
    with pytest.raises(SystemExit, match=message):
        main([str(tmp_path / "people.csv")])


def test_a_word_among_numbers_is_named(table, tmp_path):
    table = table.astype(object)
    table.loc[7, "income"] = "unknown"
    table.to_csv(tmp_path / "people.csv", index=False)
    with pytest.raises(
        UserWarning, match=r"'income'.*'unknown'"
    ):  # warnings are errors
        main([str(tmp_path / "people.csv")])

"""A table is a plain dict that prints well, and keeps a caller's text as text."""

import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl

from pufast._reports.table import Table

NAMES = np.array(["<b>R&D</b> $1-$2", "two\nlines\x1b[0m"], object)
TABLE = Table(
    {"group": NAMES, "n": np.array([1234.4, 5])}, {"n": ",.0f"}, "<i>note</i>"
)


def test_text():
    assert str(TABLE).splitlines() == [
        "group                  n",
        "------------------------",
        "<b>R&D</b> $1-$2   1,234",
        r"two\nlines\x1b[0m      5",
        "",
        "<i>note</i>",
    ]


def test_html():
    root = ElementTree.fromstring(TABLE._repr_html_())
    assert [cell.text for cell in root.iter("td")][:2] == [NAMES[0], "1,234"]
    assert root.find("p").text == "<i>note</i>"
    assert "mathjax_ignore" in root.get("class")


def test_a_long_table_shows_its_ends():
    lines = repr(Table({"row": np.arange(5000)}, {"row": "d"})).splitlines()
    assert [line.strip() for line in lines[11:14]] == ["9", "...", "4990"]
    assert lines[-1] == "5,000 rows in all."


def test_it_is_a_dict():
    assert pd.DataFrame(TABLE).shape == pl.DataFrame(TABLE).shape == (2, 2)
    assert b"pufast" not in pickle.dumps(TABLE)
    assert list(pickle.loads(pickle.dumps(TABLE))) == ["group", "n"]
    assert "'extra': 1" in repr(Table(TABLE | {"extra": 1}))

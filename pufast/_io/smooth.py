"""The fitted attributes that only a smooth model has."""

from typing import Any

import numpy as np

from pufast._design.block import Block
from pufast._design.view import KINDS, Basis, View
from pufast._io.fields import (
    Count,
    Each,
    Field,
    MaybeEmpty,
    Numbers,
    Plain,
    Record,
    Sizes,
    Whole,
    read_fields,
)
from pufast._validation import cells


def indices(axis: str) -> Field:
    return Whole(Numbers((axis,), 0, 2**53), np.intp)


class _Basis:
    """Sets the axes "fitted" and "additive", which are its columns."""

    _term = Record(
        {
            "kind": Plain(str, KINDS),
            "column": Count(),
            "points": MaybeEmpty(Numbers(("points",), rising=True)),
            "values": MaybeEmpty(Numbers(("values",))),
            "fill": MaybeEmpty(Numbers(("fill",))),
        },
        required=True,
    )
    _fields: dict[str, Field] = {  # noqa: RUF012
        "terms": Each(_term),
        "axes": MaybeEmpty(indices("axes"), np.intp),
        "scales": MaybeEmpty(Numbers(("axes",))),
        "centres": MaybeEmpty(Numbers(("bumps", "axes"))),
    }

    def write(self, value: dict[str, Any]) -> dict[str, Any]:
        return {name: field.write(value[name]) for name, field in self._fields.items()}

    def read(self, value: Any, sizes: Sizes) -> dict[str, Any]:
        found = read_fields(self._fields, value, sizes)
        basis = Basis.from_plain(found)
        try:
            Block(np.zeros((1, sizes["features"])), np.zeros(1, bool), view=View(basis))
        except (ValueError, OverflowError) as error:
            raise ValueError(f"cannot be used: {error}".rstrip(".")) from None
        sizes["fitted"], sizes["additive"] = basis.width, basis.additive().width
        sizes["fitted + 1"], sizes["features + 1"] = (
            basis.width + 1,
            sizes["features"] + 1,
        )
        return found


SMOOTH: dict[str, Field] = {
    "_columns": Each(
        Record({"kind": Plain(str, cells.KINDS), "levels": Each(Plain(str))}),
        "features",
    ),
    "_basis": _Basis(),
    "_class_coef": Numbers(("fitted",)),
    "_intercept": Numbers(),
    "_effects": Record(
        {
            "coef": Numbers(("additive",)),
            "means": Numbers(("features",)),
            "baseline": Numbers(),
            "sizes": Numbers(("features + 1",), low=0),
            "columns": MaybeEmpty(indices("grid"), np.intp),
            "values": MaybeEmpty(Numbers(("grid",), finite=False)),
            "errors": MaybeEmpty(Numbers(("grid",), low=0)),
        },
        required=True,
    ),
    "_posterior": Record(
        {
            "centre": Numbers(("fitted",)),
            "prior": Numbers(("fitted + 1",), low=0),
            "directions": Numbers(("directions", "fitted + 1")),
            "changes": Numbers(("directions",)),
        },
        required=True,
    ),
}

"""The `fitted` part of a saved model: a `Result`'s state as JSON.

A file may be damaged or edited, and the kernels do not check what they are given. So
each entry has a reader, which raises ValueError with a phrase that follows its name.
A name that ends in "?" may be absent; directly under `fitted`, only before version 3.
"""

import math
import reprlib
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from pufast._columns.linear import LINEAR_KINDS, encode
from pufast._data import tables
from pufast._design import view
from pufast._design.block import Block
from pufast._design.view import View
from pufast._inference.sampling import KNOWN
from pufast._result.state import basis_from_state
from pufast._types import Matrix

# The length that each named axis has been found to have, in this file.
Sizes: TypeAlias = dict[str, int]
Reader: TypeAlias = Callable[[Any, Sizes], Any]

NOT_FINITE = {"Infinity": math.inf, "-Infinity": -math.inf, "NaN": math.nan}
_LABEL_TYPES = {
    "bool": (bool,),
    **{f"{sign}int{bits}": (int,) for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (float, int) for bits in (16, 32, 64)},
    "str": (str,),
    "object": (str, bool, int, float),
}
_TINY = sys.float_info.min * sys.float_info.epsilon
_EMPTY, _NO_INDICES = np.empty(0), np.empty(0, np.intp)


def write_state(
    state: Mapping[str, Any], readers: Mapping[str, Reader]
) -> dict[str, Any]:
    """A state as JSON values, named without their outer underscores."""
    found = {name.strip("_?"): _write(state.get(name.rstrip("?"))) for name in readers}
    if "terms" in found and not found["terms"]:  # an earlier fit's may linger
        found["columns"] = found["words"] = None
    if "classes" in found:
        found["classes"] = _write_labels(state["classes_"])
    if uncertainty := found.get("uncertainty"):  # only what its kind uses
        found["uncertainty"] = {name: v for name, v in uncertainty.items() if v}
    return found


def read_state(
    value: Any, readers: Mapping[str, Reader], version: int, sizes: Sizes
) -> dict[str, Any]:
    """Invert `write_state`, leaving out null entries and those newer than the file."""
    names = {name.strip("_?"): name.rstrip("?") for name in readers}
    marks = "_" if version < 3 else "_?"
    entries = {name.strip(marks): reader for name, reader in readers.items()}
    found = _record(entries)(value, sizes)
    if labelling := found.get("labelling"):
        columns, width = labelling["columns"], sizes.get("additive", sizes["features"])
        kept = found.get("kept_columns")
        is_kept = kept is None or np.isin(columns, kept).all()
        usable = columns.max() < width and is_kept
        expect(usable, f"labelled by fitted columns below {width}", columns)
    if "columns" in names:
        _check_table(found)
    if total := found.get("estimate"):
        rates = total.get("sensitivity", 1), total.get("specificity", 1)
        expect(sum(rates) > 1, "of checks whose rates add up to over 1", rates)
    kind = found.get("uncertainty", {}).get("kind")
    if kind == "given" and found.get("known") not in ("c", "prior"):
        raise ValueError("has intervals for a known c, but says that c was estimated")
    return {names[key]: entry for key, entry in found.items() if entry is not None}


def _check_table(found: Mapping[str, Any]) -> None:
    """Check that columns, terms and levels agree, and that words go with free text."""
    columns = found.get("columns") or []
    terms = found.get("terms") or found.get("basis", {}).get("terms")
    has_text = any(column["kind"] == tables.FREE_TEXT for column in columns)
    if bool(columns) != bool(terms) or has_text != bool(found.get("words")):
        raise ValueError("has only some of the entries that describe a table")
    for term in terms or ():
        column, points = columns[term["column"]], term["points"]
        if term["kind"] == view.INDICATORS and column["kind"] == tables.CATEGORY:
            codes = np.append(points, term["fill"])
            known = np.isin(codes, [tables.OTHER, *range(len(column["levels"]))])
            expect(known.all(), "in terms of its columns' levels", points)


def expect(holds: Any, expected: str, value: Any) -> None:
    if not holds:
        raise ValueError(f"should be {expected}, but is {reprlib.repr(value)}")


def expect_keys(value: Any, required: Any, optional: Any = ()) -> None:
    expect(isinstance(value, dict), "an object", value)
    if missing := set(required) - value.keys():
        raise ValueError(f"lacks {min(missing)!r}")
    if unknown := value.keys() - {*required, *optional}:
        raise ValueError(f"has the unknown entry {min(unknown)!r}")


def write_float(number: float) -> float | str:
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def _write(value: Any) -> Any:
    """A value in JSON's types. An empty array or record is null."""
    if sparse.issparse(value):
        rows = sparse.lil_array(value)
        return {"columns": rows.rows.tolist(), "values": rows.data.tolist()}
    if isinstance(value, np.ndarray | np.generic):
        value = value.astype(int) if value.ndim and value.dtype == bool else value
        return _write(value.tolist()) if value.size else None
    if isinstance(value, dict):
        return {name: _write(entry) for name, entry in value.items()} or None
    if isinstance(value, list | tuple):
        return [*map(_write, value)]
    return write_float(value) if isinstance(value, float) else value


def _write_labels(value: np.ndarray) -> dict[str, Any]:
    """The two classes in order, with the type that `predict` answers in."""
    name = "str" if value.dtype.kind == "U" else value.dtype.name
    if name not in _LABEL_TYPES:
        raise ValueError(
            f"Labels of type {value.dtype} cannot be saved. Fit with numbers, "
            "booleans or strings for y."
        )
    labels = [x.item() if isinstance(x, np.generic) else x for x in value]
    return {"dtype": name, "values": labels}


# The readers, and the functions that make them.


def _labels(value: Any, sizes: Sizes) -> np.ndarray:
    expect_keys(value, ("dtype", "values"))
    name, labels = value["dtype"], value["values"]
    expect(isinstance(name, str) and name in _LABEL_TYPES, "of a known type", name)
    expect(
        isinstance(labels, list)
        and len(labels) == 2
        and all(type(label) in _LABEL_TYPES[name] for label in labels)
        and isinstance(labels[0], str) == isinstance(labels[1], str)
        and labels[0] < labels[1],
        f"two {name} labels in rising order",
        labels,
    )
    try:
        with np.errstate(over="ignore"):
            array = np.array(labels, dtype=object).astype(name)
    except OverflowError:
        array = np.empty(0)
    expect(array.tolist() == labels, f"within the range of {name}", labels)
    return array


def _fix_size(axis: int | str, length: int, sizes: Sizes) -> None:
    expected = sizes.setdefault(axis, length) if isinstance(axis, str) else axis
    if length != expected:
        raise ValueError(f"has {length} entries where {expected} are expected")


def _nested(value: Any, shape: tuple[int | str, ...], sizes: Sizes) -> Any:
    if shape:
        expect(isinstance(value, list) and value, "a list with entries", value)
        _fix_size(shape[0], len(value), sizes)
        return [_nested(entry, shape[1:], sizes) for entry in value]
    if isinstance(value, str) and value in NOT_FINITE:
        return NOT_FINITE[value]
    number = type(value) is float or (type(value) is int and abs(value) < 1e308)
    expect(number, "a number", value)
    return value


def numbers(
    *shape: int | str,
    low: float = -math.inf,
    high: float = math.inf,
    finite: bool = True,
    rising: bool = False,
    dtype: type = float,
) -> Reader:
    """A float, or an array whose axes have fixed or named lengths."""

    def read(value: Any, sizes: Sizes) -> Any:
        array = np.array(_nested(value, shape, sizes), dtype=np.float64)
        expect(np.isfinite(array).all() or not finite, "finite", value)
        outside = (array < low) | (array > high)
        expect(not outside.any(), f"between {low:g} and {high:g}", value)
        expect(not rising or (array[1:] > array[:-1]).all(), "in rising order", value)
        expect(dtype is float or (array == array.round()).all(), "whole numbers", value)
        return array.astype(dtype) if shape else float(array)

    return read


def _indices(
    *shape: int | str, among: str | None = None, low: int = 0, rising: bool = False
) -> Reader:
    """An array of positions, perhaps `among` those of a named axis."""
    whole = numbers(*shape, low=low, high=2**53, rising=rising, dtype=np.intp)

    def read(value: Any, sizes: Sizes) -> Any:
        found = whole(value, sizes)
        expect(among is None or found.max() < sizes[among], f"among the {among}", value)
        return found

    return read


def _count(axis: str | None = None) -> Reader:
    """A non-negative integer, which may be the length of a named axis."""

    def read(value: Any, sizes: Sizes) -> int:
        expect(type(value) is int and value >= 0, "a count", value)
        if axis is not None:
            expect(value == sizes.setdefault(axis, value), str(sizes[axis]), value)
        return value

    return read


def _plain(kind: type, *choices: str) -> Reader:
    """A flag or a string, perhaps one of a few."""

    def read(value: Any, sizes: Sizes) -> Any:
        expect(type(value) is kind, f"a {kind.__name__}", value)
        expect(not choices or value in choices, f"in {choices}", value)
        return value

    return read


def _or(empty: Any, reader: Reader) -> Reader:
    """A reader that gives `empty` for null, and otherwise calls `reader`."""
    return lambda value, sizes: empty if value is None else reader(value, sizes)


def _each(reader: Reader, axis: str | None = None) -> Reader:
    """A list, perhaps as long as a named axis. Axes met in an entry are its own."""

    def read(value: Any, sizes: Sizes) -> list[Any]:
        expect(isinstance(value, list), "a list of entries", value)
        if axis is not None:
            _fix_size(axis, len(value), sizes)
        return [reader(entry, dict(sizes)) for entry in value]

    return read


def _record(entries: Mapping[str, Reader]) -> Reader:
    """An object with these entries and no others."""
    readers = {name.rstrip("?"): reader for name, reader in entries.items()}

    def read(value: Any, sizes: Sizes) -> dict[str, Any]:
        expect_keys(value, [name for name in entries if "?" not in name], readers)
        found = {}
        for name in filter(value.__contains__, readers):
            try:
                found[name] = readers[name](value[name], sizes)
            except ValueError as error:
                raise ValueError(f"has an entry {name!r} that {error}") from None
        return found

    return read


def _names(value: Any, sizes: Sizes) -> np.ndarray:
    return np.array(_each(_plain(str), "features")(value, sizes), dtype=object)


def _path(value: Any, sizes: Sizes) -> Matrix:
    """The coefficients at each C, as nested lists or by sparse rows."""
    if not isinstance(value, dict):
        return numbers("Cs", "features")(value, sizes)
    width = sizes["features"]
    indices = _indices("row", among="features", rising=True)
    row = _record({"columns": indices, "values": numbers("row")})
    both = _record(dict.fromkeys(("columns", "values"), _each(_plain(list), "Cs")))
    path, lists = sparse.lil_array((sizes["Cs"], width)), both(value, sizes).values()
    for k, (columns, values) in enumerate(zip(*lists, strict=True)):
        if columns or values:
            found = row({"columns": columns, "values": values}, dict(sizes))
            path[k, found["columns"]] = found["values"]
    return path.tocsr()


def _uncertainty(value: Any, sizes: Sizes) -> dict[str, Any]:
    """The fields of an `Uncertainty` that its kind uses."""
    kinds = "posterior", "profile", "given", "undefined"
    expect(isinstance(value, dict), "an object", value)
    expect((kind := value.get("kind")) in kinds, f"of a kind in {kinds}", kind)
    sizes["terms"] = sizes.setdefault("fitted", sizes["features"]) + 1
    readers = {"kind": _plain(str)}
    if kind != "undefined":
        readers |= {"share": _SHARE, "weight": _POSITIVE}
    if kind in ("posterior", "profile"):
        readers |= {"nodes": numbers("nodes", rising=True), "heights": numbers("nodes")}
        readers["bounds?"] = numbers(2, low=0, high=1, rising=True)
    if kind == "undefined" or "reason" in value:
        readers["reason"] = _plain(str)
    else:
        rows = "nodes" if kind == "posterior" else 1
        readers["mean"] = numbers(rows, "terms")
        readers["variance"] = numbers(rows, "terms", low=0, finite=False)
        readers["covariance?"] = numbers("terms", "terms")
        readers["freedom?"] = numbers("terms", low=1)
    found = _record(readers)(value, sizes)
    expect(sizes.get("nodes", 2) >= 2, "on two nodes or more", value.get("nodes"))
    sizes["rows"] = sizes["nodes"] if kind == "posterior" else 1
    return found


def _column(value: Any, sizes: Sizes) -> dict[str, Any]:
    readers = {"kind": _plain(str, *tables.KINDS), "levels": _each(_plain(str))}
    found = _record(readers | {"rare?": _PRIOR})(value, sizes)
    if found["kind"] == tables.CODE:
        np.array(found["levels"], np.float64)  # which refuses any but numbers
    return found


def _vocabulary(value: Any, sizes: Sizes) -> list[str]:
    words = _each(_plain(str), "words")(value, sizes)
    expect(0 < len(words) == len({*words}), "a list of distinct words", value)
    return words


def _term(kinds: Sequence[str]) -> dict[str, Reader]:
    return {
        "kind": _plain(str, *kinds),
        "column": _count(),
        "points": _or(_EMPTY, numbers("points", rising=True)),
        "values": _or(_EMPTY, numbers("values")),
        "fill": _or(_EMPTY, numbers("fill")),
    }


def _linear_terms(value: Any, sizes: Sizes) -> list[dict[str, Any]]:
    """Read a table's terms. The axis "features" then counts their outputs, not X's."""
    found = _each(_record(_term(LINEAR_KINDS)))(value, sizes)
    terms = [view.Term(**term) for term in found]
    try:
        width = encode(np.zeros((1, sizes["features"])), terms).shape[1]
    except (IndexError, OverflowError) as error:
        raise ValueError(f"cannot be used: {error}") from None
    scores = (term for term in terms if term.kind == view.SCORE)
    is_even = all(len(term.values) == len(term.points) for term in scores)
    expect(is_even, "terms with a score for each level", value)
    sizes["features"] = width
    return found


def _basis(value: Any, sizes: Sizes) -> dict[str, Any]:
    """Read a basis, and set the axes "fitted" and "additive" to its two widths."""
    readers = {
        "terms": _each(_record(_term(view.KINDS))),
        "factors?": _or(np.empty((0, 3), np.intp), _indices("products", 3, low=-1)),
        "means?": _or(np.empty((0, 3)), numbers("products", 3)),
        "axes?": _or(_NO_INDICES, _indices("axes")),
        "scales?": _or(_EMPTY, numbers("axes")),
        "centres?": _or(_EMPTY, numbers("bumps", "axes")),
    }
    found = _record(readers)(value, sizes)
    basis, bumps = basis_from_state(found), sizes.get("bumps", 0)
    if bumps:
        axes, scales = (found.get(name, _EMPTY) for name in ("axes", "scales"))
        fits = 0 < len(axes) == len(scales) and axes.max() < basis.additive_width
        expect(fits, "bumps along the terms' columns, each with a scale", axes)
    try:
        Block(np.zeros((1, sizes["features"])), np.zeros(1, bool), view=View(basis))
    except (ValueError, OverflowError) as error:
        raise ValueError(f"cannot be used: {error}".rstrip(".")) from None
    sizes["fitted"], sizes["fitted + 1"] = basis.width + bumps, basis.width + bumps + 1
    sizes["additive"] = basis.additive_width
    sizes["features + 1"] = sizes["features"] + 1
    return found


def _stage_covariance(value: Any, sizes: Sizes) -> Any:
    found, least = numbers("stage", "stage")(value, sizes), sizes.get("scores", 0) + 1
    sides = least, least + sizes.get("features", 0)
    expect(len(found) in sides, "of the second stage's size", value)
    return found


# The entries of each part of a result, in the order in which they are read.

_POSITIVE, _ANY = numbers(low=_TINY), numbers(finite=False)
_SHARE = numbers(low=_TINY, high=1 - sys.float_info.epsilon / 2)
_PRIOR = numbers(low=-1e-9, high=1 + 1e-9)  # with room for rounding
_ANY_MODEL = {
    "n_features_in_": _count("features"),
    "feature_names_in_": _or(None, _names),
    "_numbered_names?": _or(None, _names),
    "classes_": _labels,
    "n_iter_": _count(),
    "converged_": _plain(bool),
}
_COEFFICIENTS = {"coef_": numbers(1, "features"), "intercept_": numbers(1)}
_KEPT = {
    "_kept_columns?": _or(None, _indices("fitted", among="features", rising=True)),
    "_deviations?": _or(_EMPTY, numbers("fitted", low=0)),
}
_WORDS = {"vocabulary": _vocabulary, "idf": numbers("words", low=_TINY)}
_WORDS |= {"coef": numbers("words"), "phrases?": _plain(bool)}
_COLUMNS, _TEXT = _each(_column, "features"), _or(None, _record(_WORDS))
_ENCODED = {"_columns?": _or(None, _COLUMNS), "_words?": _TEXT}
_ENCODED["_terms?"] = _or(None, _linear_terms)
_PAIRS = _indices("pairs", 2, among="features")
_GAM = {
    "_columns": _COLUMNS,
    "_words?": _TEXT,
    "_basis": _basis,
    "_class_coef": numbers("fitted"),
    "_intercept": numbers(),
    "_effects": _record(
        {
            "coef": numbers("additive"),
            "means": numbers("features"),
            "baseline": numbers(),
            "sizes": numbers("features + 1", low=0),
            "columns": _or(_NO_INDICES, _indices("grid")),
            "values": _or(_EMPTY, numbers("grid", finite=False)),
            "errors": _or(_EMPTY, numbers("grid", low=0)),
            "pairs?": _or(np.empty((0, 2), np.intp), _PAIRS),
            "pair_sizes?": _or(_EMPTY, numbers("pairs", low=0)),
        }
    ),
    "_posterior": _record(
        {
            "centre": numbers("fitted"),
            "prior": numbers("fitted + 1", low=0),
            "directions": numbers("directions", "fitted + 1"),
            "changes": numbers("directions"),
        }
    ),
}
_PROPENSITY = {
    "columns": _indices("labelling"),
    **dict.fromkeys(("slopes", "centre", "coef"), numbers("labelling")),
    "offset": _ANY,
    "intercept": _ANY,
    "mean": _or(_EMPTY, numbers("rows", "labelling")),
    "variance": _or(_EMPTY, numbers("rows", "labelling", low=0, finite=False)),
    "statistic": numbers(),
    "freedom": _count(),
    "own_freedom?": _or(_EMPTY, numbers("labelling", low=1)),
}
_SURVEY = dict.fromkeys(("rows", "labeled", "clusters", "strata?"), _count())
_SURVEY |= {"weighted": _plain(bool), "design_effect": numbers(low=0)}
_FREQUENCY = {
    "label_frequency_": numbers(low=_TINY, high=1),
    "class_prior_": _PRIOR,
    "unlabeled_prior_": _PRIOR,
    "risk_": _ANY,
    "_shift": _or(None, numbers(low=0)),
    "_known?": _plain(str, *KNOWN),
    "_unlabeled_shift?": numbers(),
    "_total_weight?": numbers(low=_TINY, finite=False),
    "_labeled_share?": _SHARE,
    "_fitted_risk?": _ANY,
    "_uncertainty?": _uncertainty,
    "_labelling?": _or(None, _record(_PROPENSITY)),
    "_survey?": _or(None, _record(_SURVEY)),
}
_GRID = {"C_": numbers(low=0, finite=False)}
_GRID["Cs_"] = numbers("Cs", low=0, finite=False, rising=True)
_PATH = {"scores_": numbers("Cs", "folds", finite=False), "coef_path_": _path}
_SCORES = dict.fromkeys(("scores_", "weighted_errors_"), numbers("Cs", finite=False))
_HISTORY = {"risk_history_": numbers("steps", finite=False)}
_HISTORY["label_frequency_history_"] = numbers("steps", low=0, high=1)
_STAGE = {"score_coef": numbers("scores"), "intercept": numbers()}
_STAGE["coef"] = _or(_EMPTY, numbers("features"))
_CHECKED = {
    "rows": _indices("audited", rising=True),
    "positive": numbers("audited", low=0, high=1, dtype=np.bool_),
    "residual": numbers("audited", low=-2, high=2),
    "expansion": numbers("audited", low=0),
    "fingerprint": numbers(5),
    "eligible?": _count(),
    "landmarks?": _or(_EMPTY, numbers("landmarks", low=0, high=1, rising=True)),
}
_TOTAL = dict.fromkeys(("labeled", "unlabeled"), _POSITIVE)
_TOTAL |= dict.fromkeys(("share", "least?", "most?"), numbers(low=0, high=1))
_TOTAL |= dict.fromkeys(("found", "rest", "variance", "noise?"), numbers(low=0))
_TOTAL |= dict.fromkeys(("sensitivity?", "specificity?"), numbers(low=_TINY, high=1))
_CLUSTERS = {"strata": _indices("clusters", among="clusters")}
_CLUSTERS["codes"] = _indices("clustered", among="clusters")
_COUNT = dict.fromkeys(("hidden", "low", "high"), numbers(low=0, finite=False))

# The entries of each kind of model.

PU_LINEAR = _ANY_MODEL | _COEFFICIENTS | _KEPT | _FREQUENCY
LOGISTIC = _ANY_MODEL | _ENCODED | PU_LINEAR
CROSS_VALIDATED = PU_LINEAR | _GRID | _PATH | {"intercept_path_": numbers("Cs")}
JOINT = PU_LINEAR | _HISTORY
LEE_LIU = _ANY_MODEL | _COEFFICIENTS | _GRID | _SCORES
SMOOTH = _ANY_MODEL | _GAM | _FREQUENCY
AUDITED = {
    **dict.fromkeys(("label_frequency_", "class_prior_", "unlabeled_prior_"), _PRIOR),
    "n_audited_": _count("audited"),
    "converged_": _plain(bool),
    "_second_stage": _or(None, _record(_STAGE)),
    "_audit": _or(None, _record(_CHECKED)),
    "_estimate": _or(None, _record(_TOTAL)),
    "_new_rows_count?": _or(None, _record(_COUNT)),
    "_stage_covariance?": _or(None, _stage_covariance),
    "_clusters?": _or(None, _record(_CLUSTERS)),
}

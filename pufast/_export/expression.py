"""A fitted model's probability, as an expression in its raw columns.

Both models are sums of look-ups, interpolations, cosines and their products. The terms
are those of `_columns/linear.py` and `_kernels/basis.pxi`, and the links `Result`'s.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any, NamedTuple, Self

import numpy as np

from pufast._columns.linear import LINE, OTHERS, first_features
from pufast._data.tables import FREE_TEXT, NUMBER, Column
from pufast._design.view import CURVE, INDICATORS, MISSING, SCORE, Term
from pufast._estimators.base import check_model
from pufast._result.predictors import GAM, Linear
from pufast._result.result import MOST_LOG_ODDS, Result
from pufast._types import Floats

MOST_COLUMNS = 10_000  # each is an input of its own
LEAST_EXPONENT = -100.0  # exp of this is as good as 0, yet products do not underflow


@dataclass(frozen=True, eq=False)
class Node:
    """A number for each row. `operation` is one of:

    - "constant", or "column", which is read as a model reads it. `data` has the number,
      or the column's position.
    - "add", "multiply", "exp", "log", "cos" or "inverse".
    - "interpolate": `data` has knots and their values. It is flat beyond the ends.
    - "look up": `data` has keys, their values, and the value of anything else.
    - "if missing": the second argument where the first is missing, or else the third.
    """

    operation: str
    arguments: tuple["Node", ...] = ()
    data: Any = None

    def __add__(self, other: Self | float) -> "Node":
        return Node("add", (self, _node(other)))

    def __mul__(self, other: Self | float) -> "Node":
        return Node("multiply", (self, _node(other)))

    def apply(self, operation: str, *data: Any) -> "Node":
        return Node(operation, (self,), data)

    def if_missing(self, then: float, otherwise: Self | float) -> "Node":
        return Node("if missing", (self, _node(then), _node(otherwise)))


class Formula(NamedTuple):
    """What there is to export."""

    names: list[str]
    columns: Sequence[Column]
    classes: np.ndarray
    nodes: list[Node]  # each after its arguments; the last is the probability


def formula_of(model: Any) -> Formula:
    result = check_model(model, "_get_result", "pufast classifier")
    schema, predictor = result.schema, result.predictor
    if result.transformers:
        raise ValueError(
            "A Pipeline's transformers cannot be exported. Fit the model to the raw "
            "table, or export the last step and give it the transformed columns."
        )
    if result.overrides or not isinstance(predictor, Linear | GAM):
        raise ValueError(
            f"{type(model).__name__} cannot be exported: only pufast's own linear and "
            "smooth models can, and audits of those."
        )
    width = schema.width or predictor.width
    if width > MOST_COLUMNS:
        raise ValueError(
            f"The model has {width:,} columns, and at most {MOST_COLUMNS:,} can be "
            "exported. Use its coef_ and intercept_."
        )
    names = schema._replace(width=width).feature_names()
    columns = schema.columns or [Column(NUMBER)] * width
    if texts := [n for n, c in zip(names, columns, strict=True) if c.kind == FREE_TEXT]:
        raise ValueError(
            f"Free text cannot be exported. Fit without {', '.join(map(repr, texts))}."
        )
    last = _probability(result, _Features(predictor, width))
    arguments, waiting = {}, [last]
    while waiting:
        if (node := waiting.pop()) not in arguments:
            arguments[node] = node.arguments
            waiting += node.arguments
    nodes = [*TopologicalSorter(arguments).static_order()]
    return Formula(names, columns, result.classes, nodes)


def refuse_clashes(names: Sequence[str], taken: Sequence[str], where: str) -> None:
    """Refuse column names that are empty, repeated, or among those `taken`."""
    for name, count in Counter([*names, *taken]).items():
        if count > 1 or not name:
            raise ValueError(
                f"In {where}, {name!r} cannot name a column of X: names must not be "
                f"empty, repeated, or {' or '.join(map(repr, taken))}. Rename it, and "
                "fit again."
            )


def level_codes(column: Column) -> tuple[dict[str, float], dict[str, float]]:
    """The codes of the texts that match a category's levels as they stand, and of those
    that match in any letter case. Digits may have become a float on their way."""
    exact: dict[str, float] = {level: k for k, level in enumerate(column.levels)}
    counts = Counter(level.casefold() for level in exact)
    loose = {level: k for level, k in exact.items() if counts[level.casefold()] == 1}
    floats = {f"{level}.0": k for level, k in loose.items() if level.isdigit()}
    return {"": math.nan} | exact, floats | loose


def _probability(result: Result, features: "_Features") -> Node:
    predictor, sampling = result.predictor, result.sampling
    z = features.combine(np.ravel(predictor.coef), np.ravel(predictor.intercept)[0])
    if not result.audit:
        return _sigmoid(z)
    stage, slopes = result.audit.stage, result.label_slopes()
    coef = stage.coef
    if isinstance(predictor, GAM) and coef.size:  # a column's terms are one feature
        additive = predictor.effects.coef
        sources = predictor.basis.sources[: len(additive)]
        coef = coef[sources] * (additive + slopes[: len(additive)])
    hidden = features.combine(coef, stage.intercept) + z * stage.score_coef[0]
    frequency: Node | float = sampling.c
    if result.propensity:
        own = features.combine(slopes, result.propensity.offset)
        ends = [LEAST_EXPONENT, MOST_LOG_ODDS]
        missed = _sigmoid(own.apply("interpolate", ends, ends) * -1)
        hidden += missed.apply("log") * stage.score_coef[1]
        frequency = _sigmoid(own)
    if sampling.pooled:
        return _sigmoid(hidden)
    # A row is negative if it is unlabeled, and not a hidden positive.
    unlabeled = _sigmoid(z) * frequency * -1 + 1
    return unlabeled * _sigmoid(hidden * -1) * -1 + 1


class _Features:
    """The columns in which a predictor's log-odds are linear."""

    def __init__(self, predictor: Linear | GAM, width: int) -> None:
        self.raw = [Node("column", data=j) for j in range(width)]
        self.terms = predictor.terms or [Term(LINE, j) for j in range(width)]
        self.nodes = [v for t in self.terms for v in _expand(t, self.raw[t.column])]
        if isinstance(predictor, Linear):
            return
        basis, nodes = predictor.basis, self.nodes
        centred: dict[tuple[int, float], Node] = {}
        for factors, means in zip(basis.factors, basis.means, strict=True):
            pairs = (pair for pair in zip(factors, means, strict=True) if pair[0] >= 0)
            own = [centred.setdefault((k, m), nodes[k] + -m) for k, m in pairs]
            nodes.append(math.prod(own[1:], start=own[0]))
        if predictor.bumps:
            axes, scales, centres = predictor.bumps
            scaled = [nodes[k] * scale for k, scale in zip(axes, scales, strict=True)]
            for centre in centres:
                gaps = (x + -at for x, at in zip(scaled, centre, strict=True))
                nodes.append((_total(gap * gap for gap in gaps) * -1).apply("exp"))

    def combine(self, coef: Floats, offset: float) -> Node:
        """coef . features + offset. A short `coef` is padded with zeros."""
        coef, parts = np.append(coef, np.zeros(len(self.nodes))), []
        for first, term in zip(first_features(self.terms)[0], self.terms, strict=True):
            own = coef[first : first + term.width]
            if term.kind == INDICATORS and own.any():  # one look-up does for them all
                parts.append(_look_up(self.raw[term.column], term.points, own.copy()))
                own[:] = 0
        parts += [self.nodes[k] * coef[k] for k in np.flatnonzero(coef)]
        return _total([*parts, _node(offset)])


def _expand(term: Term, x: Node) -> list[Node]:
    if term.kind == LINE:
        return [x.if_missing(term.fill[0], x) if len(term.fill) else x]
    if term.kind == MISSING:
        return [x.if_missing(1, 0)]
    if term.kind == INDICATORS:
        return [_look_up(x, [code], [1]) for code in term.points]
    if term.kind == SCORE:
        return [_look_up(x, term.points, term.values)]
    if term.kind == OTHERS:
        return [x.if_missing(0, _look_up(x, term.points, 0 * term.points, 1))]
    assert term.kind == CURVE
    shapes = [x.apply("interpolate", term.points[[0, -1]], [0.0, 1.0])]
    shapes.append(position := x.apply("interpolate", term.points, term.values))
    shapes += [(position * (np.pi * k)).apply("cos") for k in range(2, term.width)]
    return [*map(x.if_missing, term.fill, shapes)]


def _look_up(x: Node, keys: Any, values: Any, otherwise: float = 0) -> Node:
    return x.apply("look up", keys, values, otherwise)


def _sigmoid(z: Node) -> Node:
    return ((z * -1).apply("exp") + 1).apply("inverse")


def _total(nodes: Iterable[Node]) -> Node:
    """Add the nodes in pairs, since a database limits the depth of an expression."""
    if len(parts := [*nodes]) == 1:
        return parts[0]
    return _total(parts[: len(parts) // 2]) + _total(parts[len(parts) // 2 :])


def _node(value: Node | float) -> Node:
    return value if isinstance(value, Node) else Node("constant", data=float(value))

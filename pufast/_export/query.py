"""A formula as an SQL query, in the dialects that sqlglot writes.

A value that is used more than once becomes a column of a step, and each step selects
from the one before. SQL has no portable way to drop those columns again, so where `*`
cannot leave them out, the steps are a subquery for each row.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import sqlglot
from sqlglot import exp

from pufast._data.tables import CATEGORY, CODE, DATE, DURATION, NUMBER, OTHER
from pufast._export.expression import (
    LEAST_EXPONENT,
    Formula,
    Node,
    level_codes,
    refuse_clashes,
)

Sql = Any  # an expression of sqlglot's
_OUTPUT, _OWN, _ROWS = "probability", "_pufast_", "_pufast_rows"
_DROPS_COLUMNS = "bigquery", "clickhouse", "databricks", "duckdb", "snowflake"
_SPACES = [code for code in range(0x3001) if chr(code).isspace()]
_TRIMMED = f"TRIM(CAST(:x AS TEXT), {' || '.join(f'CHR({k})' for k in _SPACES)})"
_UNLESS_BLANK = "NULLIF(TRIM(CAST(:x AS TEXT)), '')"
_HAS_ZONE = "CAST(:x AS TEXT) ~ '.*:.*[Z+-].*'"  # or the session's zone would apply
# How a cell is read, in each dialect's own words. Days since 1970 are counted in UTC.
_READERS = {
    "duckdb": {
        CATEGORY: _TRIMMED,
        DATE: f"""CASE WHEN {_HAS_ZONE} THEN EPOCH(CAST(:x AS TIMESTAMPTZ))
            ELSE EPOCH(CAST({_UNLESS_BLANK} AS TIMESTAMP)) END / 864e2""",
        DURATION: "EPOCH_US(:x) / 864e8",
        NUMBER: f"""COALESCE(TRY_CAST(:x AS DOUBLE),
            CAST(CAST({_UNLESS_BLANK} AS BOOLEAN) AS DOUBLE))""",
    },
    "postgres": {
        CATEGORY: _TRIMMED,
        DATE: f"""CASE WHEN {_HAS_ZONE} THEN DATE_PART('epoch', CAST(:x AS TIMESTAMPTZ))
            ELSE DATE_PART('epoch', CAST({_UNLESS_BLANK} AS TIMESTAMP)) END / 864e2""",
        DURATION: "DATE_PART('epoch', :x) / 864e2",
        NUMBER: f"""CASE LOWER(CAST(:x AS TEXT)) WHEN 'true' THEN 1 WHEN 'false' THEN 0
            ELSE CAST({_UNLESS_BLANK} AS DOUBLE PRECISION) END""",
    },
    "sqlite": {
        CATEGORY: f"TRIM(:x, CHAR{(*_SPACES,)})",
        DATE: """COALESCE(JULIANDAY(:x), JULIANDAY(:x || ':00'), JULIANDAY(
            SUBSTR(:x, 1, LENGTH(:x) - 2) || ':' || SUBSTR(:x, -2))) - 2440587.5""",
        NUMBER: """CASE WHEN CAST(:x AS REAL) = :x THEN CAST(:x AS REAL)
            WHEN LOWER(:x) IN ('true', 'false') THEN LOWER(:x) = 'true' END""",
    },
}
# DuckDB's CSV reader makes a boolean of "yes", which must not pass for a new level.
_UNLESS_GUESSED = """CASE WHEN TYPEOF(:x) IN ('BOOLEAN', 'DATE', 'TIME', 'TIMESTAMP')
    THEN ERROR(:y) ELSE :z END"""
_ANY_READER = {CATEGORY: "TRIM(CAST(:x AS TEXT))", NUMBER: "CAST(:x AS DOUBLE)"}
_TEMPLATES = {
    "add": "(:x + :y)",
    "multiply": "(:x * :y)",
    "inverse": "(1e0 / :x)",
    "log": "LN(:x)",
    "cos": "COS(:x)",
    "if missing": "CASE WHEN :x IS NULL THEN :y ELSE :z END",
    # Some databases raise an error where others would give 0 or infinity.
    "exp": f"""EXP(CASE WHEN :x < {LEAST_EXPONENT} THEN {LEAST_EXPONENT}
        WHEN :x > {-LEAST_EXPONENT} THEN {-LEAST_EXPONENT} ELSE :x END)""",
    "unless NaN": "CASE WHEN 1e0 / (1 + ABS(:x)) <= 1 THEN :x END",
}
_REPEATS = "exp", "interpolate", "look up"  # their argument is written several times


def write_query(formula: Formula, table: tuple[str, ...], dialect: str) -> str:
    sqlglot.Dialect.get_or_raise(dialect)
    refuse_clashes([name.lower() for name in formula.names], [_OUTPUT], "SQL")
    steps = _Steps(formula, dialect)
    uses = Counter(
        argument
        for node in formula.nodes
        for argument in node.arguments * (1 + (node.operation in _REPEATS))
    )
    values: dict[Node, tuple[Sql, int]] = {}
    for node in formula.nodes:
        arguments = [values[argument] for argument in node.arguments]
        depth = max((depth for _, depth in arguments), default=0)
        if node.operation == "column":
            values[node] = steps.read(node.data)
            continue
        value = _render(node, *(sql for sql, _ in arguments))
        is_named = uses[node] > 1 and node.operation != "constant"
        values[node] = steps.add(value, depth) if is_named else (value, depth)
    catalog, schema, name = (None, None, *table)[-3:]
    source = exp.table_(name or "", schema, catalog, quoted=True, alias=_ROWS)
    query = steps.query(values[formula.nodes[-1]][0], source)
    strict = sqlglot.ErrorLevel.RAISE
    return str(query.sql(dialect, copy=False, unsupported_level=strict))


class _Steps:
    """A query's chain of WITH steps. A value's depth is the number that it needs."""

    def __init__(self, formula: Formula, dialect: str) -> None:
        self.formula, self.dialect = formula, dialect
        self.columns: dict[int, list[Sql]] = defaultdict(list)

    def add(self, value: Sql, depth: int) -> tuple[Sql, int]:
        name = f"{_OWN}{depth}_{len(self.columns[depth])}"
        self.columns[depth].append(exp.alias_(value, name, quoted=True, copy=False))
        return exp.column(name, quoted=True), depth + 1

    def read(self, j: int) -> tuple[Sql, int]:
        name, column = self.formula.names[j], self.formula.columns[j]
        readers = _READERS.get(self.dialect, _ANY_READER)
        if (kind := NUMBER if column.kind == CODE else column.kind) not in readers:
            raise ValueError(
                f"Column {name!r} of X holds {kind}s, which to_sql cannot read in "
                f"{self.dialect}. Convert it to a number of days, and fit again."
            )
        reader = _parse(readers[kind], self.dialect * (readers is not _ANY_READER))
        cell = exp.column(name, _ROWS, quoted=True)
        x, depth = self.add(_fill(reader, cell), 0)
        if kind != CATEGORY:
            return self.add(_fill(_parse(_TEMPLATES["unless NaN"]), x), depth)
        exact, loose = level_codes(column)
        new = _literal(OTHER)
        if self.dialect == "duckdb":
            advice = f"Column {name!r} held text in the fit. Read it as VARCHAR."
            parts = exp.column(name, quoted=True), _literal(advice), new
            new = _fill(_parse(_UNLESS_GUESSED, self.dialect), *parts)
        lowered = ((level.lower(), code) for level, code in loose.items())
        other = _case(exp.Lower(this=x.copy()), lowered, new)
        text = exp.Coalesce(this=x.copy(), expressions=[_literal("")])
        return self.add(_case(text, exact.items(), other), depth)

    def query(self, probability: Sql, source: Sql) -> Sql:
        drops = self.dialect in _DROPS_COLUMNS
        query, last = exp.Select(), source if drops else None
        for depth, columns in sorted(self.columns.items()):
            step = exp.Select(expressions=[exp.Star()] * bool(last) + columns)
            step = step.from_(last, copy=False) if last else step
            if self.dialect in ("postgres", "sqlite"):  # or they would merge the steps
                step = step.limit(1, copy=False).offset(0, copy=False)
            last = exp.table_(f"{_OWN}{depth}", quoted=True)
            query.with_(last.this.copy(), step, copy=False)
        query = query.from_(last, copy=False) if last else query
        if drops:
            own = (column for step in self.columns.values() for column in step)
            names = [exp.column(column.alias, quoted=True) for column in own]
            rows = exp.Star(except_=names or None)
        else:
            rows = exp.Star()
            probability = query.select(probability, copy=False).subquery(copy=False)
            query = exp.Select().from_(source, copy=False)
        output = exp.alias_(probability, _OUTPUT, copy=False)
        return query.select(rows, output, copy=False)


def _render(node: Node, *arguments: Sql) -> Sql:
    if node.operation == "constant":
        return _literal(node.data)
    if node.operation == "look up":
        keys, values, otherwise = node.data
        pairs = zip(keys, values, strict=True)
        return _case(arguments[0].copy(), pairs, _literal(otherwise))
    if node.operation != "interpolate":
        return _fill(_parse(_TEMPLATES[node.operation]), *arguments)
    (x,), points = arguments, np.array(node.data, float).T
    case = exp.Case().when(x < _literal(points[0, 0]), _literal(points[0, 1]))
    for (left, low), (right, high) in pairwise(points):
        rise = (x - _literal(left)) * _literal((high - low) / (right - left))
        case.when(x < _literal(right), rise + _literal(low), copy=False)
    return case.when(x >= _literal(right), _literal(high), copy=False)  # NULL stays


def _case(x: Sql, pairs: Iterable[tuple[Any, Any]], otherwise: Sql) -> Sql:
    ifs = [exp.If(this=_literal(key), true=_literal(value)) for key, value in pairs]
    return exp.Case(this=x, ifs=ifs, default=otherwise) if ifs else otherwise


def _literal(value: Any) -> Sql:
    """An SQL literal. An exponent stops a number being read as decimal or integer."""
    if isinstance(value, str):
        return exp.convert(value)
    if np.isnan(value):
        return exp.Null()
    text = np.format_float_scientific(abs(float(value)), trim="-", exp_digits=1)
    number = exp.Literal(this=text, is_string=False)
    return exp.Paren(this=exp.Neg(this=number)) if value < 0 else number


@cache
def _parse(template: str, dialect: str = "") -> Sql:
    return sqlglot.parse_one(template, dialect)


def _fill(template: Sql, *arguments: Sql) -> Sql:
    """Put arguments for :x, :y and :z. Only columns are used again, and so copied."""
    filled = template.copy()
    for place in [*filled.find_all(exp.Placeholder)]:
        value = arguments["xyz".index(place.name)]
        place.replace(value.copy() if isinstance(value, exp.Column) else value)
    return filled

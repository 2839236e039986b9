"""`to_onnx` and `to_sql`. Their libraries are imported only when they are called."""

from typing import Any

from pufast._export.expression import formula_of
from pufast._export.graph import Graph


def to_onnx(model: Any) -> Any:
    """Export a model to ONNX. This needs the `onnx` extra.

    Parameters
    ----------
    model : fitted linear or smooth model, or an AuditedClassifier around one
        It must have no column of free text, and be in no Pipeline with transformers.

    Returns
    -------
    graph : onnx.ModelProto
        It has an input of shape (n, 1) for each column of X, by its name, or as x0, x1
        and so on. A category of text takes strings, with "" for a missing one. All
        others take float64, with NaN for a missing value, and dates as days since
        1970-01-01. The outputs `label` and `probabilities` are those of `predict` and
        `predict_proba`.
    """
    return Graph(formula_of(model)).build()


def to_sql(model: Any, table: str | tuple[str, ...], dialect: str = "duckdb") -> str:
    """Export a model as a query that scores a table's rows.

    Parameters
    ----------
    model : fitted linear or smooth model, or an AuditedClassifier around one
        It must have no column of free text, and be in no Pipeline with transformers.
    table : str, or tuple of str
        The name of a table or view, which is quoted as it stands. A tuple such as
        ("sales", "customers") also names its schema, and any catalog before that. It
        must have the columns of X, by their names, or as x0, x1 and so on.
    dialect : str, default="duckdb"
        One that sqlglot knows. "duckdb", "sqlite" and "postgres" have been tried, and
        only those read dates.

    Returns
    -------
    query : str
        It selects all of the table's columns, and then `probability`, which is the
        second column of `predict_proba`. NULL is a missing value.

    Examples
    --------
    >>> from pufast import PULogisticRegression, to_sql
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, _ = make_pu_classification(1000, 2, random_state=0)
    >>> query = to_sql(PULogisticRegression().fit(X, s), "leads", "sqlite")
    >>> query.startswith("SELECT *") and 'AS probability FROM "leads"' in query
    True
    """
    from pufast._export.query import write_query

    parts = table if isinstance(table, tuple) else (table,)
    if not (0 < len(parts) <= 3 and all(isinstance(p, str) and p for p in parts)):
        raise ValueError(
            f"table must be a name, or a tuple of up to three names; got {table!r}."
        )
    if not isinstance(dialect, str):
        raise TypeError(f'dialect must be a name, such as "sqlite"; got {dialect!r}.')
    return write_query(formula_of(model), parts, dialect)

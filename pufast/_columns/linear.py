"""A raw table as the features of a linear model.

A number is itself, with its mean where it is missing. Each common level of a category
has an indicator, but for the commonest, which is the reference. One more marks the rare
and new levels, and a score tells those apart. All free text is one feature.
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from scipy import sparse

from pufast._columns.encoding import Encoding
from pufast._data.capacity import check_floats
from pufast._data.data import NUMBERS, Data
from pufast._data.features import Schema, as_matrix
from pufast._data.tables import AMOUNTS, CATEGORY, OTHER
from pufast._design.view import INDICATORS, MISSING, SCORE, TEXT, Term
from pufast._types import Floats, Indices, Matrix

# Stored models hold these words, beside the kinds of term that a basis has too.
LINE, OTHERS = "line", "others"
LINEAR_KINDS = LINE, INDICATORS, OTHERS, SCORE, TEXT, MISSING
_ENDINGS = {MISSING: " is missing", OTHERS: " is rare or new", SCORE: ", rare levels"}
_DENSE_WIDTH = 4  # features for each term, up to which a dense array is the quicker


def linear_terms(encoding: Encoding) -> tuple[Term, ...]:
    """The linear model's terms. `INDICATORS` have their reference level in `fill`."""
    data, terms = encoding.data, [*encoding.scores]
    rows = data.counts > 0
    weight = data.counts[rows]
    for j, column in enumerate(encoding.columns):
        x = data.X[rows, j]
        present = ~np.isnan(x)
        if column.kind in AMOUNTS:
            finite = np.isfinite(x)  # the first pass refuses the others by name
            mean = np.average(x[finite], weights=weight[finite]) if finite.any() else 0
            terms.append(Term(LINE, j, fill=np.array([mean], np.float64)))
        common = encoding.common.get(j, np.empty(0))
        common = common[common != OTHER] if column.kind == CATEGORY else common
        if len(common) > 1:
            terms.append(Term(INDICATORS, j, np.sort(common[1:]), fill=common[:1]))
        if len(common) and not np.isin(x[present], common).all():
            terms.append(Term(OTHERS, j, np.sort(common)))
        if present.any() and not present.all():
            terms.append(Term(MISSING, j))
    terms = terms or [Term(MISSING, 0)]  # a model needs a feature
    return tuple(sorted(terms, key=lambda t: (t.column, LINEAR_KINDS.index(t.kind))))


def first_features(terms: Sequence[Term]) -> tuple[list[int], int]:
    """Where each term's features begin, and how many there are in all."""
    firsts: list[int] = []
    text, width = None, 0
    for term in terms:
        if term.kind == TEXT and text is not None:
            firsts.append(text)
            continue
        text = width if term.kind == TEXT else text
        firsts.append(width)
        width += term.width
    return firsts, width


def linear_names(terms: Sequence[Term], schema: Schema) -> list[str]:
    """The features' names, such as "age", "region = town" and "title + abstract"."""
    firsts, width = first_features(terms)
    names, parts = [""] * width, iter(term_names(terms, schema))
    for first, term in zip(firsts, terms, strict=True):
        for k, name in enumerate(islice(parts, term.width), first):
            names[k] = f"{names[k]} + {name}" if names[k] else name
    return names


def term_names(terms: Sequence[Term], schema: Schema) -> list[str]:
    """A name for each column that these terms give, also in a basis."""
    named, names = [], schema.feature_names()
    for term in terms:
        name, column = names[term.column], schema.columns[term.column]
        if term.kind == INDICATORS:
            named += [f"{name} = {column.level(code)}" for code in term.points]
        else:
            named += [name + _ENDINGS.get(term.kind, "")] * term.width
    return named


def encode(X: Floats, terms: Sequence[Term], held_out: bool = False) -> Matrix:
    """The features of coded rows. With `held_out`, scores are X's last columns."""
    (firsts, width), shape = first_features(terms), (len(X), len(terms))
    values, places = np.empty(check_floats(shape)), np.empty(shape, np.int32)
    scores = iter(X.T[X.shape[1] - sum(term.is_score for term in terms) :])
    for k, term in enumerate(terms):
        is_ready = held_out and term.is_score
        values[:, k], place = (next(scores), 0) if is_ready else _entry(term, X)
        places[:, k] = firsts[k] + place
    starts = np.arange(len(X) + 1) * len(terms)
    rows = sparse.csr_array((values.ravel(), places.ravel(), starts), (len(X), width))
    if width <= _DENSE_WIDTH * len(terms):
        return rows.toarray()
    rows.eliminate_zeros()
    return as_matrix(rows)


def _entry(term: Term, X: Floats) -> tuple[np.ndarray, Indices | int]:
    """Each row has one entry for a term: its value, and which of the features it is."""
    x = X[:, term.column]
    missing = np.isnan(x)
    if term.kind == MISSING:
        return missing, 0
    if term.kind in (LINE, TEXT):
        return np.where(missing, term.fill[0] if term.kind == LINE else 0, x), 0
    place = np.searchsorted(term.points[:-1], x)
    found = term.points[place] == x
    if term.kind == INDICATORS:
        return found, place
    return found * term.values[place] if term.kind == SCORE else ~(found | missing), 0


def encode_data(encoding: Encoding, terms: Sequence[Term]) -> Data:
    """The rows to fit, as numbers, under the features' own names."""
    data, held_out = encoding.data, encoding.held_out
    X, labeled, weight = data.X, data.labeled, data.weight
    if held_out:
        X, labeled, weight = held_out.beside(X, labeled)
    names = np.array(linear_names(terms, data.schema), object)
    schema = Schema(data.schema.model, len(names), names)
    X = encode(X, terms, held_out=True)
    return Data(X, labeled, weight, data.classes, schema, NUMBERS, X, data.metadata)


def features_from(terms: Sequence[Term], columns: Indices) -> Indices:
    """The features that these columns of X give, in their order."""
    pairs = [*zip(first_features(terms)[0], terms, strict=True)]
    found = (
        k
        for j in columns
        for first, term in pairs
        if term.column == j
        for k in range(first, first + term.width)
    )
    return np.fromiter(found, np.intp)

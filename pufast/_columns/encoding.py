"""Settle what a raw table's columns of strings are, and learn their `Encoding`.

Rare levels and free text each become a score, which is learnt from the labels. A row's
own label must not vouch for it, or idle levels and words would seem to separate the
classes, and raise c. So the model is fitted to cross-fitted scores: each row's comes
from the other folds. Predictions then use the score from all the rows.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pufast._columns.levels import (
    LEAST_ROWS,
    LevelScore,
    Tally,
    are_doubtful,
    common_levels,
    tally_levels,
    usable_levels,
)
from pufast._columns.text import TextScore, count_words, is_wordy, learn_text
from pufast._data.data import Data, HeldOut, concatenate
from pufast._data.tables import (
    AMOUNTS,
    CATEGORY,
    CATEGORY_OR_TEXT,
    CODE,
    FREE_TEXT,
    OTHER,
    Column,
    two_examples,
)
from pufast._data.words import Words
from pufast._design.view import TEXT, Term
from pufast._selection.equal_rows import N_FOLDS, Deal, deal
from pufast._solvers.result import Limits
from pufast._types import Flags, Floats, Indices, Matrix
from pufast._warnings import warn

_MOST_MERGED = 1 << 23  # rows; each takes some 50 bytes of memory on the way
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying loses no bits


class Encoding(NamedTuple):
    """How a table's strings become numbers. Column indices count kept columns only."""

    data: Data  # with the codes, scores and schema that new rows will get
    common: dict[int, Floats]  # the codes with an effect of their own, commonest first
    scores: list[Term]  # in the order of their columns
    held_out: HeldOut | None  # if there are scores, or if equal rows were merged
    tempering: float  # of the evidence for c

    @property
    def columns(self) -> list[Column]:
        return _kept_columns(self.data)


def learn_encoding(
    data: Data,
    labelling: Collection[int],
    robust: bool,
    clusters: Indices | None,
    limits: Limits,
    threads: int,
) -> Encoding:
    """Learn levels and scores. Recodes `data.X`, the table's copy, in place."""
    columns, tallies, texts = _tally(data, labelling, robust)
    if text := learn_text(data, texts, clusters, limits, threads):
        for j, unknown in zip(texts, text.unknown.tolist(), strict=True):
            columns[j] = Column(FREE_TEXT, (), unknown)
            # Until the rows are dealt, a text is its place among those with weight.
            x = data.X[:, j]
            x[:] = np.where(np.isnan(x), np.nan, tallies.pop(j).codes.searchsorted(x))

    codes, scores = _learn_levels(data, columns, tallies, labelling, {*texts})

    data = _with_columns(data, columns, text.words if text else None)
    terms = [score.term(j) for j, score in scores.items()]
    if text:
        terms += map(Term, repeat(TEXT), texts, text.ranges)
    terms.sort(key=lambda term: term.column)
    held_out = None
    if terms or (codes and not robust and data.n_rows <= _MOST_MERGED):
        held_out = _cross_fit(data, terms, scores, text, robust)
    if text:
        is_missing = np.isnan(data.X[:, [*texts]])
        data.X[:, [*texts]] = np.where(is_missing, np.nan, text.parts)
    return Encoding(data, codes, terms, held_out, text.tempering if text else 1.0)


def find_texts(data: Data) -> list[int]:
    """The columns of a raw table that hold free text."""
    return [*_tally(data, (), robust=True)[2]]


def encode_words(data: Data) -> tuple[Encoding, Matrix]:
    """An encoding without scores, and the TF-IDF of each row's words and phrases.

    The words' coefficients are left at 0, and so are the columns of free text.
    """
    columns, tallies, texts = _tally(data, (), robust=True)
    bag, terms = count_words(data, texts, phrases=True), []
    for j in texts if bag else ():
        del tallies[j]
        columns[j] = Column(FREE_TEXT, (), 0.0)
        data.X[:, j] *= 0
        terms.append(Term(TEXT, j))
    codes, _ = _learn_levels(data, columns, tallies, (), {*texts})
    data = _with_columns(data, columns, bag.words if bag else None)
    words = bag.rows if bag else sparse.csr_array((data.n_rows, 0))
    return Encoding(data, codes, terms, None, 1.0), words


def _tally(
    data: Data, labelling: Collection[int], robust: bool
) -> tuple[list[Column], dict[int, Tally], dict[int, Sequence[str]]]:
    """The columns, the tallies of all but amounts, and the levels of any free text."""
    columns = _kept_columns(data)
    coded = [j for j, column in enumerate(columns) if column.kind not in AMOUNTS]
    tallies = tally_levels(data, coded, robust)
    texts = {
        j: columns[j].levels
        for j in coded
        if _is_text(columns[j], tallies[j], data.column_name(j), j in labelling)
    }
    return columns, tallies, texts


def _learn_levels(
    data: Data,
    columns: list[Column],
    tallies: dict[int, Tally],
    labelling: Collection[int],
    texts: Collection[int],
) -> tuple[dict[int, Floats], dict[int, LevelScore]]:
    """Each category's common codes, and its score. `columns` get their final levels.

    Any `texts` that are still among the tallies have proved useless, and get neither.
    """
    kept = {
        j: _keep_levels(data, j, columns[j], tallies[j], j in texts) for j in tallies
    }
    common: dict[int, Indices] = {}
    for of_label in False, True:  # each kind of column has its own limit
        own = (j for j in kept if (j in labelling) == of_label)
        common |= common_levels({j: kept[j][1:] for j in own})
    codes, scores = {}, {}
    for j, (column, tally, usable) in kept.items():
        others = np.setdiff1d(np.flatnonzero(usable), common[j])
        if len(tally.codes) > 1 and len(common[j]):
            codes[j] = tally.codes[common[j]]
        if j not in labelling and (score := LevelScore.of(tally, others)):
            scores[j] = score
        is_cut = j in labelling and (tally.weight[others] >= LEAST_ROWS).any()
        has_effect = j in codes or j in scores
        if is_cut or not has_effect or are_doubtful(tallies[j]):
            _warn_of_no_effect(data, j, columns[j], tallies[j], has_effect, j in texts)
        columns[j] = column
    return codes, scores


def warn_of_idle_labelling(
    data: Data, labelling: Indices, terms: Sequence[Term]
) -> None:
    for j in np.setdiff1d(labelling, [term.column for term in terms]):
        warn(
            f"Column {data.column_name(j)} of label_features is ignored: it is "
            "constant, or has no two levels that are common enough to compare."
        )


def _kept_columns(data: Data) -> list[Column]:
    return [data.schema.columns[j] for j in data.kept.outer(range(data.width))]


def _with_columns(data: Data, kept: Sequence[Column], words: Words | None) -> Data:
    """`data` with these columns in its schema. Constant strings get no levels."""
    numbers = *AMOUNTS, CODE
    columns = [
        c if c.kind in numbers else Column(CATEGORY) for c in data.schema.columns
    ]
    for j, column in zip(data.kept.outer(range(data.width)), kept, strict=True):
        columns[j] = column
    return replace(data, schema=data.schema._replace(columns=columns, words=words))


def _is_text(column: Column, tally: Tally, name: str, is_labelling: bool) -> bool:
    """Whether a column is free text. Sentences that recur often count as categories."""
    if column.kind == FREE_TEXT and is_labelling:
        raise ValueError(
            f"Column {name} of X is in both text_features and label_features, but "
            "free text cannot be a labelling column. Choose one."
        )
    if column.kind != CATEGORY_OR_TEXT or is_labelling:
        return column.kind == FREE_TEXT and len(tally.codes) > 1
    return are_doubtful(tally) and is_wordy(column.levels)


def _keep_levels(
    data: Data, j: int, column: Column, tally: Tally, is_text: bool
) -> tuple[Column, Tally, Flags]:
    """The column with only its usable levels, so that a model stores no IDs.

    The other strings become `OTHER`, which is one more level unless they are IDs.
    """
    usable = usable_levels(tally) & (not is_text)
    if not len(tally.codes):
        return Column(CODE if column.kind == CODE else CATEGORY), tally, usable
    rare = float(tally.weight[~usable].sum() / tally.weight.sum())
    if column.kind == CODE:
        levels = [*map(repr, tally.codes[usable].tolist())]
        return Column(CODE, levels, rare), tally, usable
    kept = tally.codes[usable].astype(np.intp)
    codes = np.full(len(column.levels) + 1, OTHER)
    codes[kept], codes[-1] = np.arange(len(kept)), np.nan
    data.X[:, j] = codes[np.nan_to_num(data.X[:, j], nan=-1).astype(np.intp)]
    are_ids = is_text or are_doubtful(tally)
    tally = Tally.of(codes[tally.codes.astype(np.intp)], *tally[1:])
    usable = tally.is_repeated & ~(are_ids & (tally.codes == OTHER))
    return Column(CATEGORY, [column.levels[k] for k in kept], rare), tally, usable


def _warn_of_no_effect(
    data: Data, j: int, column: Column, tally: Tally, has_some: bool, is_text: bool
) -> None:
    """Warn that a column's rarest values get no effect, unless it is constant."""
    if len(tally.codes) < 2:
        return
    rarest = tally.codes[np.argsort(tally.weight, kind="stable")[:2]]
    cause = (
        "They are read as categories, but are too rare or too many to learn from, or "
        "act as IDs. Drop an ID, convert amounts and dates, and name free text in "
        "text_features"
    )
    if is_text:
        cause = (
            "It is free text, which needs two labeled texts, and words that recur in "
            "others than those of the same person or site"
        )
    warn(
        f"Column {data.column_name(j)} of X gets {'little or ' * has_some}no effect "
        f"from values such as {two_examples(map(column.level, rarest))}. {cause}."
    )


def _cross_fit(
    data: Data,
    terms: Sequence[Term],
    scores: dict[int, LevelScore],
    text: TextScore | None,
    robust: bool,
) -> HeldOut | None:
    """The rows to fit, with each of the terms' held-out values.

    Equal rows are merged, so that a table of counts and its repeated rows give the same
    rows in the same order. Sampling weights are no counts, so such rows stay apart.
    """
    parts = data.rows().starmap(partial(_gather, [*scores])).compute()
    key, labeled, weight, codes = concatenate(parts)
    if robust:
        fold = np.random.default_rng(0).integers(N_FOLDS, size=len(key))
        dealt = Deal(np.arange(len(key)), weight, fold, False)
    else:
        group = np.unique(key, return_inverse=True)[1]
        dealt = deal(group, labeled, weight, may_split=bool(scores))
    rows, values = dealt.rows, np.empty((len(dealt.rows), len(terms)))
    of_levels = dict(zip(scores, codes[rows].T, strict=True))
    of_text = iter(text.held_out[rows].T if text else ())
    for k, (kind, j, *_) in enumerate(terms):
        if kind == TEXT:
            values[:, k] = next(of_text)
        else:
            values[:, k] = scores[j].held_out(of_levels[j], labeled[rows], dealt)
    held_out = HeldOut(rows, dealt.weight, values)
    if held_out.is_small(data.width) or robust:
        return held_out
    # Parts can give many rows only in their own order, and so does memory, to agree.
    return held_out.take(np.argsort(rows, kind="stable")) if terms else None


def _gather(
    columns: list[int], X: Floats, labeled: Flags, weight: Floats | None
) -> tuple[np.ndarray, Flags, Floats, Floats]:
    """A hash of each row, which equal rows share; its label and weight; its codes."""
    key = np.zeros(len(X), np.uint64)
    for x in X.T:
        key ^= np.where(np.isnan(x), np.nan, x.astype(np.float64) + 0.0).view(np.uint64)
        key = (key ^ (key >> np.uint64(32))) * _MIXER
    weight = np.ones(len(X)) if weight is None else weight
    return key, labeled, weight, X[:, columns].astype(np.float64)

"""Settle what a raw table's columns of strings are, and learn their `Encoding`.

Rare levels and free text each become a score, which is learnt from the labels. A row's
own label must not vouch for it, or idle levels and words would seem to separate the
classes, and raise c. So the model is fitted to cross-fitted scores: each row's comes
from the other folds. Predictions then use the score from all the rows.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pufast._columns.levels import (
    LEAST_ROWS,
    MOST_INDICATORS,
    LevelScore,
    Tally,
    common_levels,
    tally_levels,
    usable_levels,
)
from pufast._columns.text import TextScore, is_wordy, learn_text
from pufast._data.data import Data, HeldOut, concatenate
from pufast._data.schema import (
    AMOUNTS,
    CATEGORY,
    CODE,
    FREE_TEXT,
    OTHER,
    Column,
)
from pufast._data.tables import CATEGORY_OR_TEXT, two_examples
from pufast._design.view import TEXT, Term
from pufast._selection.equal_rows import N_FOLDS, Deal, deal
from pufast._solvers.result import Limits
from pufast._types import Flags, Floats, Indices
from pufast._warnings import warn

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying loses no bits


class Encoding(NamedTuple):
    """Columns are counted among the kept ones."""

    data: Data  # with the codes, scores and schema that new rows will get
    common: dict[int, Floats]  # the codes with an effect of their own, commonest first
    scores: list[Term]  # in the order of their columns
    held_out: HeldOut | None  # if there are any

    @property
    def columns(self) -> list[Column]:
        return _kept_columns(self.data)


def learn_encoding(
    data: Data, labelling: Collection[int], robust: bool, limits: Limits, threads: int
) -> Encoding:
    """Strings are in a copy of the caller's table, which this recodes in place."""
    columns, names = _kept_columns(data), [*map(data.column_name, range(data.width))]
    coded = [j for j, c in enumerate(columns) if c.kind not in AMOUNTS]
    tallies = tally_levels(data, coded, robust)
    texts = {
        j: columns[j].levels
        for j, tally in tallies.items()
        if _is_text(columns[j], tally, names[j], j in labelling)
    }
    text = learn_text(data, texts, limits, threads) if texts else None

    usable, examples, is_rare = {}, {}, {}
    for j in coded:
        tally = tallies.pop(j)
        if text and j in texts:
            continue
        if len(tally.codes) > 1:
            examples[j] = two_examples(map(columns[j].level, tally.codes[[0, -1]]))
        kept = usable_levels(tally) & (j not in texts)
        is_rare[j] = tally.is_mostly_rare or (tally.is_repeated & ~kept).any()
        columns[j], tallies[j], usable[j] = _keep_levels(
            data, j, columns[j], tally, kept
        )
    common: dict[int, Indices] = {}
    for of_label in False, True:  # each kind of column has its own limit
        own = {j: tallies[j] for j in tallies if (j in labelling) == of_label}
        common |= common_levels(own, usable)

    scores = {}
    for j, tally in tallies.items():
        others = np.setdiff1d(np.flatnonzero(usable[j]), common[j])
        if j not in labelling and len(tally.codes) > 1:
            scores[j] = LevelScore.of(tally, others)
        is_cut = j in labelling and (tally.weight[others] >= LEAST_ROWS).any()
        has_effect = scores.get(j) or (len(common[j]) and len(tally.codes) > 1)
        if j in examples and (is_rare[j] or is_cut or not has_effect):
            _warn_of_no_effect(names[j], examples[j], bool(has_effect), j in texts)
    scored = {j: score for j, score in scores.items() if score}
    terms, held_out = _cross_fit(data, scored, text, [*texts], robust)
    if text:
        data.X[:, [*texts]] = np.where(
            np.isnan(data.X[:, [*texts]]), np.nan, text.parts
        )
        for j, unknown in zip(texts, text.unknown.tolist(), strict=True):
            columns[j] = Column(FREE_TEXT, (), unknown)
    codes = {
        j: tallies[j].codes[common[j]] for j in tallies if len(tallies[j].codes) > 1
    }
    return Encoding(_with_columns(data, columns, text), codes, terms, held_out)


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


def _with_columns(data: Data, kept: Sequence[Column], text: TextScore | None) -> Data:
    """A column of strings that was set aside, for being constant, has no levels."""
    columns = [
        c if c.kind in (*AMOUNTS, CODE) else Column(CATEGORY)
        for c in data.schema.columns
    ]
    for j, column in zip(data.kept.outer(range(data.width)), kept, strict=True):
        columns[j] = column
    words = text.words if text else None
    return replace(data, schema=data.schema._replace(columns=columns, words=words))


def _is_text(column: Column, tally: Tally, name: str, is_labelling: bool) -> bool:
    """Sentences are, unless they are few and common enough to serve as categories."""
    if column.kind == FREE_TEXT and is_labelling:
        raise ValueError(
            f"Column {name} of X is in both text_features and label_features, but "
            "free text cannot be a labelling column. Choose one."
        )
    if column.kind != CATEGORY_OR_TEXT or is_labelling:
        return column.kind == FREE_TEXT and len(tally.codes) > 1
    are_many = len(tally.codes) > MOST_INDICATORS or tally.is_mostly_rare
    return are_many and is_wordy(column.levels)


def _keep_levels(
    data: Data, j: int, column: Column, tally: Tally, usable: Flags
) -> tuple[Column, Tally, Flags]:
    """The column with only its usable levels, so that a model stores no IDs.

    The other strings become `OTHER`, which is one more level unless they are IDs.
    """
    if not len(tally.codes):
        return Column(CODE if column.kind == CODE else CATEGORY), tally, usable
    rare = float(tally.weight[~usable].sum() / tally.weight.sum())
    if column.kind == CODE:
        return (
            Column(CODE, [*map(repr, tally.codes[usable].tolist())], rare),
            tally,
            usable,
        )
    kept = tally.codes[usable].astype(np.intp)
    codes = np.full(len(column.levels) + 1, OTHER)
    codes[kept], codes[-1] = np.arange(len(kept)), np.nan
    data.X[:, j] = codes[np.nan_to_num(data.X[:, j], nan=-1).astype(np.intp)]
    are_ids = (tally.is_repeated & ~usable).any() or tally.is_mostly_rare
    tally = Tally.of(codes[tally.codes.astype(np.intp)], *tally[1:])
    usable = tally.is_repeated & ~(are_ids & (tally.codes == OTHER))
    return Column(CATEGORY, [column.levels[k] for k in kept], rare), tally, usable


def _warn_of_no_effect(name: str, examples: str, has_some: bool, is_text: bool) -> None:
    if is_text:
        cause = "It is free text, but too few labeled rows, or words, recur in it"
    else:
        cause = (
            "They are read as categories, but are too rare or too many to learn from, "
            "or act as IDs. Drop an ID, convert amounts and dates, and name free text "
            "in text_features"
        )
    warn(
        f"Column {name} of X gets {'little or ' * has_some}no effect from values such "
        f"as {examples}. {cause}."
    )


def _cross_fit(
    data: Data,
    scored: dict[int, LevelScore],
    text: TextScore | None,
    text_columns: list[int],
    robust: bool,
) -> tuple[list[Term], HeldOut | None]:
    """The terms of all the scores, and the rows with their held-out values."""
    if not (scored or text):
        return [], None
    parts = data.rows().starmap(partial(_gather, [*scored])).compute()
    key, labeled, weight, codes = concatenate(parts)
    if robust or not scored:  # every row stays as it is
        fold = np.random.default_rng(0).integers(N_FOLDS, size=len(key))
        dealt = Deal(np.arange(len(key)), weight, fold, False)
    else:
        dealt = deal(np.unique(key, return_inverse=True)[1], labeled, weight)
    terms, values, rows = {}, {}, dealt.rows
    for (j, score), x in zip(scored.items(), codes[rows].T, strict=True):
        terms[j], values[j] = score.term(j), score.held_out(x, labeled[rows], dealt)
    # Each column of text is fitted to an equal share of the whole score, so that they
    # get one slope, and few labels need not weigh them against each other.
    for k, j in enumerate(text_columns if text else ()):
        assert text is not None
        part = text.parts[:, k]
        terms[j] = Term(TEXT, j, np.unique([part.min(), part.max()]))
        share = text.held_out[rows] / len(text_columns)
        values[j] = share + np.average(part, weights=weight)
    scores = np.column_stack([values[j] for j in sorted(terms)])
    return [terms[j] for j in sorted(terms)], HeldOut(rows, dealt.weight, scores)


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

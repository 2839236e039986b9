"""Learn the score of free text: TF-IDF, and a direction found as for any wide data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pufast._data.data import Data, distinct_rows
from pufast._data.words import Words, make_vectorizer, tf_idf
from pufast._selection.equal_rows import deal, group_by_projection, stratify
from pufast._selection.wide import TEMPERING, find_direction
from pufast._solvers.result import Limits
from pufast._types import Floats, Indices, Matrix

_LEAST_WORDS = 3  # on average, in a column that is taken for free text
_SEARCHED = 1000  # the most distinct values that `is_wordy` reads
_CLEAR = 3.0  # standard errors
_LEAST_DOCUMENTS = 2  # that hold a word; one alone says nothing of other documents


class Bag(NamedTuple):
    """The words of a table's free text, before anything is learnt from the labels."""

    words: Words
    counts: list[Matrix]  # for each column: (distinct documents, words)
    document: Indices  # of each row
    rows: Matrix  # each row's TF-IDF


class TextScore(NamedTuple):
    words: Words
    parts: Floats  # (rows, columns): as `Words.parts` gives them
    held_out: Floats  # the cross-fitted scores that replace `parts` in the fit
    unknown: Floats  # the share of each column's texts that have none of the words
    ranges: list[Floats]  # of the unlabeled rows' parts, for figures
    tempering: float  # as for any wide data, if the evidence for c leans on the text


def is_wordy(texts: Sequence[str]) -> bool:
    """Whether these look like sentences. Amounts and dates are no words."""
    some = texts[:: len(texts) // _SEARCHED + 1]
    words = sum(any(map(str.isalpha, word)) for text in some for word in text.split())
    return words >= _LEAST_WORDS * max(len(some), 1)


def count_words(
    data: Data, texts: dict[int, Sequence[str]], phrases: bool
) -> Bag | None:
    """The `Bag` of `texts`, each text column's levels; None if no word recurs."""
    if not texts:
        return None
    # A missing text is an empty one, after the column's levels.
    codes = [
        np.nan_to_num(data.X[:, j], nan=len(texts[j])).astype(np.intp) for j in texts
    ]
    firsts, document = distinct_rows(codes)
    vectorizer = make_vectorizer(phrases)
    starts = np.cumsum([0, *map(len, texts.values())])
    try:
        every = vectorizer.fit_transform(t for j in texts for t in (*texts[j], ""))
    except ValueError:  # not one word
        return None
    places = (starts[k] + k + own[firsts] for k, own in enumerate(codes))
    counts = [sparse.csr_array(every)[at] for at in places]
    del every

    has_weight = np.bincount(document, data.counts) > 0
    total = sum(counts[1:], counts[0])
    spread = np.bincount(total[has_weight].indices, minlength=total.shape[1])
    if not len(kept := np.flatnonzero(spread >= _LEAST_DOCUMENTS)):
        return None
    counts, total = [own[:, kept] for own in counts], total[:, kept]
    total.sort_indices()
    idf = 1 + np.log((1 + has_weight.sum()) / (1 + spread[kept]))
    vocabulary = vectorizer.get_feature_names_out()[kept].tolist()
    words = Words(vocabulary, idf, np.zeros(len(idf)), phrases)
    return Bag(words, counts, document, tf_idf(total, idf)[document])


def learn_text(
    data: Data,
    texts: dict[int, Sequence[str]],
    clusters: Indices | None,
    limits: Limits,
    threads: int,
) -> TextScore | None:
    """Learn a score from each text column's levels; None if the words say nothing.

    Equal documents stay in one fold, so that none vouches for itself. So do the rows
    of each of any `clusters`.
    """
    if not (bag := count_words(data, texts, phrases=False)):
        return None
    counts, document = bag.counts, bag.document
    rows = Data(bag.rows, data.labeled, data.weight, data.classes)
    if (found := _cross_fit(rows, clusters, limits, threads)) is None:
        return None
    coef, held_out = found
    # A score that clearly falls has learnt who is who, where each person has one label.
    # One that falls a little is chance, as with very few labels, and is turned round.
    if (z := _rise(held_out, rows)) < -_CLEAR:
        return None
    held_out *= np.sign(z)
    words = replace(bag.words, coef=coef)
    is_unknown = [np.diff(own.indptr)[document] == 0 for own in counts]
    present = data.counts[:, None] * ~np.isnan(data.X[:, [*texts]])
    unknown = np.average(np.transpose(is_unknown), 0, present + 1e-300)
    # Each column is fitted to an equal share of the whole score. So they get one slope,
    # and a few labels need not weigh them against each other.
    parts = words.parts(counts)[document]
    held_out = held_out[:, None] / len(texts) + np.average(parts, 0, data.weight)
    ranges = [np.unique([p.min(), p.max()]) for p in parts[~data.labeled].T]
    tempering = TEMPERING if z > _CLEAR else 1.0
    return TextScore(words, parts, held_out, unknown, ranges, tempering)


def _cross_fit(
    data: Data, clusters: Indices | None, limits: Limits, threads: int
) -> tuple[Floats, Floats] | None:
    """The mean of the folds' coefficients, and the centred held-out scores."""
    design, labeled = data.design(True, threads), data.labeled
    group = group_by_projection(data, design)
    dealt = deal(group, labeled, data.counts, may_split=False)
    own, known = group[dealt.rows], labeled[dealt.rows]
    fold = np.zeros(group.max() + 1, np.intp)
    if clusters is not None:  # a document that is in several goes with one of them
        fold[own] = stratify(clusters[dealt.rows], known)
        dealt = dealt._replace(fold=np.unique(fold[own], return_inverse=True)[1])
    fold[own] = dealt.fold
    if min(len(np.unique(dealt.fold[kind])) for kind in (known, ~known)) < 2:
        return None
    coefs = find_direction(data, design, dealt, None, limits).models[:, :-1]
    scores = data.X @ coefs.T - coefs @ design.moments.mean
    held_out = scores[np.arange(len(group)), fold[group]]
    return coefs.mean(axis=0), held_out - np.average(held_out, weights=data.weight)


def _rise(score: Floats, data: Data) -> float:
    """How far the labeled rows lie above the others in a centred score: a z-score."""
    weight, share = data.counts, np.average(data.labeled, weights=data.weight)
    variance = share * (1 - share) * (weight @ score**2)
    return float((weight * score) @ data.labeled / np.sqrt(variance + 1e-300))

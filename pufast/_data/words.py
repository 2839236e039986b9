"""Free text as one score: a linear function of the TF-IDF of a row's words.

A row's columns of free text are read together, as one document. Each is credited with
the part of the score that its own words bring.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pufast._types import Floats, Matrix


@dataclass(frozen=True, eq=False)
class Words:
    """The words that a fit knows, and their weights. Stored models hold these."""

    vocabulary: Sequence[str]
    idf: Floats
    coef: Floats

    def count(self, texts: Sequence[str]) -> Matrix:
        """How often each text holds each word."""
        return sparse.csr_array(self._vectorizer.transform(texts))

    def parts(self, counts: Sequence[Matrix]) -> Floats:
        """Shape (rows, columns): each column's part of the score, from its counts."""
        total: Matrix = sum(counts[1:], counts[0])
        of_each = tf_idf(total, self.idf)
        of_each.data /= total.data
        return np.column_stack([own.multiply(of_each) @ self.coef for own in counts])

    @cached_property
    def _vectorizer(self) -> Any:
        return make_vectorizer(self.vocabulary)


def make_vectorizer(vocabulary: Sequence[str] | None = None) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer  # slow to import

    return CountVectorizer(
        preprocessor=_plain, token_pattern=_word(), vocabulary=vocabulary, dtype=float
    )


def tf_idf(counts: Matrix, idf: Floats) -> Matrix:
    """(1 + log count) idf, in rows of length 1. The entries keep their order."""
    from sklearn.preprocessing import normalize

    values = (1 + np.log(counts.data)) * idf[counts.indices]
    parts = values, counts.indices, counts.indptr
    return normalize(sparse.csr_array(parts, counts.shape), copy=False)


def _plain(text: str) -> str:
    """Neither the letter case nor the way of writing an accent makes another word."""
    return unicodedata.normalize("NFKC", text).casefold()


@cache
def _word() -> str:
    """Python takes combining marks for no part of a word, which would break up those
    of Hindi or Tamil at every vowel."""
    marks = (c for c in map(chr, range(1 << 16)) if unicodedata.category(c)[0] == "M")
    return rf"[\w{''.join(marks)}]+"

"""Free text as one score: a linear function of the TF-IDF of a row's words.

A row's columns of free text are read together, as one document. Each is credited with
the part of the score that its own words bring.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from pufast._types import Floats, Matrix

_STEM = 5  # letters, which "screening" and "screened" share
# Thai, kana and Chinese characters, which have no spaces between words. Each is a word.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


@dataclass(frozen=True, eq=False)
class Words:
    """The words that a fit knows, and their weights. Stored models hold these."""

    vocabulary: Sequence[str]
    idf: Floats
    coef: Floats
    phrases: bool = False  # whether pairs of words, and stems, count as words too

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
        return make_vectorizer(self.phrases, self.vocabulary)


def make_vectorizer(phrases: bool, vocabulary: Sequence[str] | None = None) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer  # slow to import

    analyzer = _split_phrases if phrases else _split
    return CountVectorizer(analyzer=analyzer, vocabulary=vocabulary, dtype=float)


def tf_idf(counts: Matrix, idf: Floats) -> Matrix:
    """(1 + log count) idf, in rows of length 1. The entries keep their order."""
    values = (1 + np.log(counts.data)) * idf[counts.indices]
    parts = values, counts.indices, counts.indptr
    return normalize(sparse.csr_array(parts, counts.shape), copy=False)


class _Spacing(dict[int, int]):
    """For `str.translate`: a space for each character that is no part of a word.

    Combining marks are part of one. The vectoriser's own pattern leaves them out, which
    would break up the words of Hindi or Tamil at every vowel.
    """

    def __missing__(self, code: int) -> int:
        is_kept = unicodedata.category(chr(code))[0] in "LNM" or chr(code) == "_"
        return self.setdefault(code, code if is_kept else ord(" "))


_SPACING = _Spacing()


def _split(text: str) -> list[str]:
    """A text's words, whatever their letter case or their way of writing an accent."""
    return unicodedata.normalize("NFKC", text).casefold().translate(_SPACING).split()


def _split_phrases(text: str) -> list[str]:
    words = _split(_UNSPACED.sub(r" \g<0> ", text))
    stems = [word[:_STEM] + "-" for word in words if len(word) >= _STEM]
    return [*words, *map(" ".join, pairwise(words)), *stems]

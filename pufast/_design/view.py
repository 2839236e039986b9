"""How the kernels read a storage's rows: in a basis, or with labelling columns."""

from typing import NamedTuple

import numpy as np

from pufast._types import Floats, Indices

# Stored models hold these words. A "gap" term is 1 where a value is missing. A "score"
# looks up a number for each rare level, and "text" is the score of a row's words.
KINDS = "curve", "gap", "indicators", "score", "text"
CURVE, MISSING, INDICATORS, SCORE, TEXT = KINDS
_NOTHING = np.empty(0)
_MANY_LEVELS = 24  # fewer are quicker as columns


class Term(NamedTuple):
    """The columns of a basis that one column of X gives; see `_kernels/basis.pxi`."""

    kind: str
    column: int
    points: Floats = _NOTHING  # rising knots or levels, or the range of a text's score
    values: Floats = _NOTHING  # a position for each knot, or a score for each level
    fill: Floats = _NOTHING  # a curve's columns where the value is missing

    @property
    def width(self) -> int:
        widths = {CURVE: len(self.fill), INDICATORS: len(self.points)}
        return widths.get(self.kind, 1)

    @property
    def has_many_levels(self) -> bool:
        """Whether the kernels read the term as an index, if it leads the basis."""
        return self.kind == INDICATORS and len(self.points) >= _MANY_LEVELS

    @property
    def is_score(self) -> bool:
        """Whether the term was learnt from the labels, and so must be cross-fitted."""
        return self.kind in (SCORE, TEXT)


class Basis(NamedTuple):
    """Each term's columns, and then products of two or three of those, centred."""

    terms: tuple[Term, ...]
    # Both have a row for each product. A product of two has -1 as its third factor.
    factors: Indices = np.empty((0, 3), np.intp)
    means: Floats = np.empty((0, 3))
    # While fitting, a last column sums these columns, so their slopes share a part.
    shared: Indices = np.empty(0, np.intp)
    # While fitting, the scores are read instead from X's last columns, in their order.
    # Those columns hold each row's score from the folds that it was not in.
    held_out: bool = False

    @property
    def additive_width(self) -> int:
        return sum(term.width for term in self.terms)

    @property
    def width(self) -> int:
        return self.additive_width + len(self.factors) + bool(len(self.shared))

    @property
    def sources(self) -> Indices:
        """The column of X behind each column of the basis; -1 if it has several."""
        columns = [term.column for term in self.terms for _ in range(term.width)]
        return np.array(columns + [-1] * (self.width - len(columns)), np.intp)

    @property
    def kinds(self) -> np.ndarray:
        """The kind of term behind each additive column of the basis."""
        return np.repeat([t.kind for t in self.terms], [t.width for t in self.terms])

    def additive(self) -> "Basis":
        """The basis without its products and its shared column."""
        return Basis(self.terms, held_out=self.held_out)


class Labelling(NamedTuple):
    """Columns that decide whether a positive gets its label, and not its class.

    Their entries of theta are slopes on the log-odds of a row's label frequency. Its
    intercept is whatever makes c the mean frequency over the positives, for which
    `points` stand. So c keeps its meaning, its bounds and its place in theta.
    """

    columns: Indices  # rising
    points: Floats  # (points, columns), in the caller's units
    shares: Floats  # of the positives, at each point
    pooled: bool  # whether the rows are case-control samples


class View(NamedTuple):
    basis: Basis | None = None
    labelling: Labelling | None = None  # among the basis's columns, if there is one
    rough: bool = False  # whether single precision will do for a matrix

    def origin(self, plain: Floats) -> Floats:
        """The origin of the columns that the kernels see, given X's own origin."""
        return plain if self.basis is None else np.zeros(self.basis.width)


PLAIN = View()

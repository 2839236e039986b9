"""The three kinds of function from a row to its log-odds of being positive."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from pufast._columns.linear import encode
from pufast._data.data import Kept
from pufast._data.features import Schema, as_matrix, as_rows, linear_predictor
from pufast._data.tables import read_as_fitted
from pufast._design.block import Expansion
from pufast._design.design import Design
from pufast._design.view import Basis, Term
from pufast._inference.uncertainty import Estimate
from pufast._selection.scores import scores_of
from pufast._smooth.effects import (
    Bumps,
    Covariance,
    Effects,
    contributions,
    expand,
    find_effects,
    merge_shared,
    predict_in_basis,
)
from pufast._smooth.terms import Sample
from pufast._types import Floats, Input, Matrix

_BUMP_ROWS = 4096  # at a time, to spare memory


@dataclass(frozen=True)
class Predictor:
    """What a `Result` asks of its model. An estimator of c has this empty one."""

    def attributes(self) -> dict[str, Any]:
        """Its part of an estimator's fitted attributes."""
        return {}

    def read(self, X: Input, schema: Schema) -> Matrix:
        """The caller's X as the `rows` that the other methods take."""
        return as_rows(X)

    def log_odds(self, rows: Matrix, threads: int) -> Floats:
        raise NotImplementedError

    def features(self, rows: Matrix, label_slopes: Floats, threads: int) -> Matrix:
        """The numbers by which an audit may correct each row's score."""
        return as_matrix(rows)

    def feature_slopes(self, label_slopes: Floats) -> Floats | None:
        """How strongly each of `features` acts on the class or the label, if known."""
        return None

    @property
    def width(self) -> int:
        """The number of columns in which the log-odds are linear."""
        return 0


@dataclass(frozen=True)
class Linear(Predictor):
    """The log-odds are coef . x + intercept.

    The arrays are the estimator's own `coef_` and `intercept_`, so that a caller who
    writes into them changes its predictions, as in scikit-learn.
    """

    coef: Floats  # (1, features)
    intercept: Floats  # (1,)
    fit_intercept: bool
    deviations: Floats  # of the kept columns, if the coefficients have intervals
    terms: tuple[Term, ...] = ()  # that make a raw table into the features

    @classmethod
    def of_fit(cls, design: Design, kept: Kept, theta: Floats, shift: float) -> Self:
        """The model at theta. `shift` is the fitted intercept less the population's."""
        coef, intercept = design.to_model(theta)
        coef[design.labelling_columns] = 0
        model = kept.widen(coef)[np.newaxis], np.array([intercept - shift])
        return cls(*model, design.fit_intercept, np.empty(0))

    def attributes(self) -> dict[str, Any]:
        return {"coef_": self.coef, "intercept_": self.intercept}

    def read(self, X: Input, schema: Schema) -> Matrix:
        if self.terms:
            return encode(read_as_fitted(X, schema), self.terms)
        return schema.matrix(X)

    def log_odds(self, rows: Matrix, threads: int) -> Floats:
        return linear_predictor(rows, self.coef[0], self.intercept[0], threads)

    def combine(
        self, rows: Matrix, coef: Floats, offset: float, threads: int
    ) -> Floats:
        """coef . x + offset, for other coefficients on the model's columns."""
        return linear_predictor(rows, coef, offset, threads)

    def columns(self, rows: Matrix, threads: int) -> Iterator[tuple[slice, Matrix]]:
        """The columns in which the log-odds are linear, for some rows at a time."""
        yield slice(None), as_matrix(rows)

    def feature_slopes(self, label_slopes: Floats) -> Floats:
        return self.coef[0] + label_slopes

    @property
    def width(self) -> int:
        return self.coef.size


@dataclass(frozen=True)
class GAM(Predictor):
    """The smooth model: the log-odds are linear in a basis made from X's columns."""

    basis: Basis
    coef: Floats
    intercept: float
    effects: Effects
    covariance: Covariance
    bumps: Bumps | None = None

    @classmethod
    def of_fit(cls, kept: Kept, found: Estimate, sample: Sample, shift: float) -> Self:
        """The model `found`. `shift` is the fitted intercept less the population's."""
        assert found.local is not None
        local, theta = merge_shared(found.local, found.solution.theta)
        design, basis = local.design, local.design.source.view.basis
        assert basis is not None
        coef, intercept = design.to_model(theta)
        coef[design.labelling_columns] = 0
        covariance = local.inflation * local.covariance[:-1, :-1]
        effects = find_effects(design, sample, theta, covariance)
        # From the kept columns back to the caller's.
        terms = (t._replace(column=int(kept.outer(t.column))) for t in basis.terms)
        effects = effects._replace(
            means=kept.widen(effects.means),
            baseline=effects.baseline - shift,
            sizes=np.append(kept.widen(effects.sizes[:-1]), effects.sizes[-1]),
            columns=kept.outer(effects.columns),
            pairs=kept.outer(effects.pairs),
        )
        basis = basis._replace(terms=(*terms,), held_out=False)
        return cls(basis, coef, intercept - shift, effects, Covariance.of_fit(local))

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.basis.terms

    @property
    def has_interactions(self) -> bool:
        return self.width > self.basis.additive_width

    @cached_property
    def _expansion(self) -> Expansion:
        return Expansion(self.basis, len(self.effects.means))

    def read(self, X: Input, schema: Schema) -> Matrix:
        return read_as_fitted(X, schema)

    def log_odds(self, rows: Matrix, threads: int) -> Floats:
        return self.combine(rows, self.coef, self.intercept, threads)

    def combine(
        self, rows: Matrix, coef: Floats, offset: float, threads: int
    ) -> Floats:
        if self.bumps:
            parts = [X @ coef for _, X in self.columns(rows, threads)]
            return np.concatenate(parts) + offset
        return predict_in_basis(
            rows, self.basis, coef, offset, threads, self._expansion
        )

    def columns(self, rows: Matrix, threads: int) -> Iterator[tuple[slice, Matrix]]:
        if not self.bumps:
            yield from expand(rows, self.basis, threads)
            return
        for start in range(0, len(rows), _BUMP_ROWS):
            for at, X in expand(rows[start : start + _BUMP_ROWS], self.basis, threads):
                yield slice(start + at.start, start + at.stop), self.bumps.appended(X)

    def features(self, rows: Matrix, label_slopes: Floats, threads: int) -> Matrix:
        """What each column of X adds to the log-odds of the class or of a label."""
        coef = self.effects.coef + label_slopes[: len(self.effects.coef)]
        return contributions(rows, self.basis, coef, threads)

    def feature_slopes(self, label_slopes: Floats) -> Floats:
        return np.ones(len(self.effects.means))

    @property
    def width(self) -> int:
        return len(self.coef)


@dataclass(frozen=True)
class Calibrated(Predictor):
    """The log-odds are a rising function of another classifier's score."""

    estimator: Any
    knot_scores: Floats
    knot_log_odds: Floats

    def attributes(self) -> dict[str, Any]:
        return {f"{name}_": value for name, value in vars(self).items()}

    def log_odds(self, rows: Matrix, threads: int) -> Floats:
        scores = scores_of(self.estimator, rows)
        return np.interp(scores, self.knot_scores, self.knot_log_odds)

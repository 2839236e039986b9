"""A result's coefficients and their errors, or a smooth model's effects, by name."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from pufast._data.arguments import check_level, refuse_dask
from pufast._data.data import ALL, Kept
from pufast._data.tables import FREE_TEXT
from pufast._design.view import INDICATORS, MISSING
from pufast._inference.uncertainty import Uncertainty
from pufast._reports.table import Table
from pufast._result.predictors import GAM
from pufast._result.result import Result, Scores
from pufast._smooth.effects import contributions
from pufast._types import Floats, Indices, Input

_BASELINE, INTERACTIONS = _OWN_NAMES = "baseline", "interactions"
FIRST_STAGE = "These are the first stage's, which the audit does not change."


class Coefficients(NamedTuple):
    """Named coefficients, followed by the intercept."""

    names: list[str]
    values: Floats
    uncertainty: Uncertainty
    kept: Kept = ALL

    @classmethod
    def of_class(cls, result: Result) -> Self:
        """The coefficients of a linear model of P(y=1|x)."""
        model, names = result.predictor, [*result.coefficient_names(), "intercept"]
        values = np.append(model.coef[0], model.intercept[:1])
        return cls(names, values, result.uncertainty, result.kept)

    @classmethod
    def of_propensity(cls, result: Result) -> Self:
        """The coefficients of the `label_features` in the propensity."""
        if not (propensity := result.propensity):
            raise ValueError(
                "The model has no labelling effects. List label_features that vary."
            )
        names = result.coefficient_names()
        names = [*(names[j] for j in propensity.columns), "intercept"]
        values = np.append(propensity.coef, propensity.intercept)
        return cls(names, values, propensity.uncertainty(result.uncertainty))

    def errors(self, level: float) -> Floats:
        """Shape (4, terms): the standard errors, the interval's ends and the p-values.

        They are NaN where nothing was estimated.
        """
        table, uncertainty = np.full((4, len(self.values)), np.nan), self.uncertainty
        if not uncertainty.reason:
            ends = uncertainty.model_intervals(level).T
            found = [uncertainty.standard_errors(), *ends, uncertainty.p_values()]
            places = np.arange(len(found[0]))
            if self.kept.columns is not None:
                places = np.append(self.kept.columns, -1)
            table[:, places] = found
        return table


def coefficient_intervals(result: Result, level: float) -> Floats:
    """See `PULogisticRegression.coef_interval`."""
    level = check_level(level)
    if reason := result.defined_uncertainty().reason:
        raise ValueError(f"Coefficients have no intervals: {reason}.")
    return Coefficients.of_class(result).errors(level)[1:3, :-1].T.copy()


def coefficient_table(result: Result, level: float, labelling: bool) -> Table:
    """See `coef_table`."""
    if labelling:
        terms = Coefficients.of_propensity(result)
        notes = ["Effects are on the odds that a positive gets its label."]
    else:
        terms = Coefficients.of_class(result)
        notes = ["Effects are on the odds of being positive."]
        if result.propensity:
            notes.append(
                "Those of label_features are fixed at none; see labelling=True."
            )
    if reason := terms.uncertainty.reason:
        notes.append(f"There are no intervals: {reason}.")
    else:
        notes.append(f"low to high is a {100 * level:g}% interval for coef.")
    notes += filter(None, [reference_note(result)])
    notes += [FIRST_STAGE] * bool(result.audit)
    coef, (error, low, high, p) = terms.values[:-1], terms.errors(level)[:, :-1]
    with np.errstate(over="ignore"):
        numbers = {"coef": coef, "std_error": error, "low": low, "high": high}
        numbers |= {"odds_ratio": np.exp(coef), "p_value": p}
    formats = dict.fromkeys(numbers, ".4g") | {"p_value": ".2g"}
    names = np.array(terms.names[:-1], object)
    return Table({"feature": names, **numbers}, formats, " ".join(notes))


def explain(result: Result, X: Input) -> Table:
    """See `PUSmoothClassifier.explain`."""
    refuse_dask("X", X, "explain")
    model, rows = result.predictor, result.read(result.transform(X))
    threads, baseline = result.threads(rows), model.effects.baseline
    own = contributions(rows, model.basis, model.effects.coef, threads)
    own -= model.effects.means
    rest = np.zeros(len(rows))
    if result.audit:
        of_label = contributions(rows, model.basis, result.label_slopes(), threads)
        baseline, own = audited_effects(result, own, of_label)
        rest = result.log_odds(X) - own.sum(axis=1) - baseline
    elif model.has_interactions:
        rest = model.log_odds(rows, threads) - (own.sum(axis=1) + baseline)
    columns = dict(zip(set_apart(result.feature_names()), own.T, strict=True))
    columns |= {_BASELINE: np.full(len(rest), baseline), INTERACTIONS: rest}
    note = "Each row adds up to its log-odds of being positive."
    return Table(columns, dict.fromkeys(columns, ".2f"), note)


def audited_effects(
    result: Result, of_class: Floats, of_label: Floats | None = None
) -> tuple[float, Floats]:
    """The average row's log-odds after an audit, and how far each column moves them.

    The arguments have the shape (rows, columns of X). They are the first stage's
    centred effects on the class, and its terms in the log-odds of the propensity. The
    audited model is not additive, so each column is moved alone.
    """
    assert result.audit is not None
    effects, stage = result.predictor.effects, result.audit.stage
    centres, average = np.zeros(len(effects.means)), None
    if propensity := result.propensity:
        sources = result.predictor.basis.sources[propensity.columns]
        np.add.at(centres, sources, propensity.slopes * propensity.centre)
        average = propensity.offset + centres.sum()
    level = stage.coef @ (effects.means + centres)

    def log_odds(of_class: Floats, of_label: Floats) -> Floats:
        own = None if average is None else average + of_label
        scores = Scores(None, effects.baseline + of_class, own)
        unlabeled = stage.of_scores(scores) + level + stage.coef * (of_class + of_label)
        return result.sampling.class_log_odds(result.label_log_odds(scores), unlabeled)

    still = np.zeros(len(centres))
    baseline = float(log_odds(still, still)[0])
    moved = log_odds(of_class, still if of_label is None else of_label - centres)
    return baseline, moved - baseline


def class_columns(result: Result, columns: Indices) -> Indices:
    """These columns of X, without those that act on the propensity alone."""
    if not result.propensity:
        return columns
    of_label = result.propensity.columns
    if isinstance(result.predictor, GAM):
        of_label = result.predictor.basis.sources[of_label]
    return columns[~np.isin(columns, of_label)]


def set_apart(names: Sequence[str]) -> list[str]:
    """Add " (column)" to a column's name if it is "baseline" or "interactions"."""
    taken, result = {*names}, []
    for name in names:
        if name in _OWN_NAMES:
            while name in taken:
                name += " (column)"
        result.append(name)
    return result


def reference_note(result: Result) -> str:
    """What a linear model's indicators are compared with."""
    terms = (t for t in result.predictor.terms if t.kind == INDICATORS and len(t.fill))
    names, columns = result.feature_names(), result.schema.columns
    levels = [
        f"{names[t.column]} = {columns[t.column].level(t.fill[0])}" for t in terms
    ]
    return f"Levels are compared with {'; '.join(levels)}." if levels else ""


def column_kinds(result: Result) -> dict[str, str]:
    """What each column of a raw table was read as, by name."""
    used = {term.column for term in result.predictor.terms if term.kind != MISSING}
    kinds, words = {}, result.schema.words
    names = result.feature_names()
    for j, column in enumerate(result.schema.columns):
        kind = "category" if column.is_categorical else column.kind
        if j not in used:
            kind += ", with no effect"
        elif column.kind == FREE_TEXT and words:
            kind += f", {len(words.vocabulary):,} words"
        elif column.levels:
            kind += f", {len(column.levels):,} level" + "s" * (len(column.levels) > 1)
        kinds[names[j]] = kind
    return kinds

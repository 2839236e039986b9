"""Figures of fitted models. They need matplotlib, from the `plot` extra.

A model may be audited, or be the last step of a Pipeline, whose feature names are then
used.
"""

import math
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from pufast import _queries
from pufast._data.arguments import (
    check_count,
    check_flag,
    check_level,
    refuse_dask,
    select,
)
from pufast._data.features import column_names
from pufast._data.labels import as_array, group_name, match_labels
from pufast._data.tables import CATEGORY, DATE, DURATION, FREE_TEXT, Column, shorten
from pufast._docstrings import documented
from pufast._estimators.base import check_model, first_estimator, open_pipeline
from pufast._inference.sampling import squared_quantile, wilson_ends
from pufast._reports.coefficients import (
    audited_effects,
    class_columns,
    coefficient_intervals,
)
from pufast._reports.table import printable
from pufast._result.result import Result
from pufast._review.report import sources
from pufast._review.review import estimates_of
from pufast._smooth.effects import Curve
from pufast._types import Input
from pufast._warnings import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "coefficients",
    "convergence",
    "counts",
    "effects",
    "evidence",
    "gains",
    "labeled_share",
    "path",
    "review",
]
_PREVALENCES = "prevalence", "prevalence_low", "prevalence_high"
_COUNT_COLUMNS = "group", "rows", "labeled", "hidden", *_PREVALENCES
_UNITS = {DURATION: " (days)", FREE_TEXT: " (score of its words)"}
_MOST_GREY_LINES = 200
_SHORT_NAME = 14  # characters, of which four columns fit across a legend
_MOST_LEVELS = 12  # in one panel
_LONGEST_LEVEL, _ROOM = 18, 28  # characters, of one level and of all side by side
_DAYS = -719_162, 2_932_896  # the years 1 to 9999, which Matplotlib can show
_ACROSS, _PANEL_SIZE = 4, (3.2, 2.8)  # inches
_MOST_POINTS = 2000  # of a smooth curve: more than a figure has pixels across
# Keeps mathtext and TeX from reading texts that hold a caller's names.
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
# The modules in which a pickle from 0.2.0 looks for these functions.
for _name in "_coefficients", "_convergence", "_effects", "_evidence", "_rows":
    sys.modules[f"{__name__}.{_name}"] = sys.modules[__name__]


def __dir__() -> list[str]:
    return __all__


@documented
def coefficients(
    model: Any,
    *,
    level: float = 0.95,
    top: int = 25,
    scaled: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """The coefficients of a linear model, with their intervals.

    Parameters
    ----------
    model : fitted PULogisticRegression
        Its `label_features` have no coefficients to draw.
    {level}
    top : int, default=25
        The most features to draw. Those furthest from zero are chosen, relative to the
        width of their intervals, and the title says so.
    scaled : bool, default=True
        Draw each coefficient for one standard deviation of its feature, so that they
        can be compared. With False, or a model that 0.1.0 fitted, it is for one unit.
    {ax_and_returns}
    """
    result = check_model(model, "coef_interval", "PULogisticRegression")
    linear = result.predictor
    scaled = check_flag("scaled", scaled) and len(linear.deviations) > 0
    units = result.kept.widen(linear.deviations) if scaled else 1
    ends = coefficient_intervals(result, level).T
    coef, low, high = np.vstack([linear.coef, ends]) * units
    clarity = np.nan_to_num(np.abs(coef) / np.maximum(high - low, 1e-300), nan=-1)
    order = class_columns(result, np.argsort(-clarity, kind="stable"))
    shown = order[: check_count("top", top)]
    shown = shown[np.argsort(coef[shown], kind="stable")]
    rows, names = np.arange(len(shown)), result.coefficient_names()
    ax = _axes(ax)
    ax.axvline(0, color="grey", linewidth=1)
    (points,) = ax.plot(coef[shown], rows, "o")
    ax.hlines(rows, low[shown], high[shown], color=points.get_color())
    ax.set_yticks(rows, [names[j] for j in shown], **_LITERAL)
    unit = "standard deviation" if scaled else "unit"
    ax.set_xlabel(f"log-odds per {unit}, with {100 * level:g}% interval")
    notes = []
    if len(shown) < len(order):
        notes.append(f"the {len(shown):,} clearest of {len(order):,} features")
    if len(order) < len(coef):
        notes.append("label_features are left out")
    notes += ["before the audit"] * bool(result.audit)
    ax.set_title("; ".join(notes), fontsize="medium")
    return ax


@documented
def path(model: Any, *, top: int = 10, ax: "Axes | None" = None) -> "Axes":
    """The coefficients against C, and the C that cross-validation chose.

    Parameters
    ----------
    model : fitted PULogisticRegressionCV
        Its mean held-out score is drawn too, on a second axis at the right.
    top : int, default=10
        How many of the features that are largest at that C are coloured and named. The
        next 200 are grey.
    {ax_and_returns}
    """
    result = check_model(model, "coef_path_", "PULogisticRegressionCV")
    model = first_estimator(model)
    top, Cs = check_count("top", top), model.Cs_
    coefs = sparse.csc_array(model.coef_path_)
    sizes = abs(coefs).max(axis=0).toarray().ravel()
    order = np.lexsort((-sizes, -np.abs(model.coef_[0])))
    order = order[sizes[order] > 0][: top + _MOST_GREY_LINES]
    lines, names = coefs[:, order].toarray(), result.feature_names()
    ax, named = _axes(ax), []
    marker = "o" if len(Cs) == 1 else ""
    for line, j in zip(lines.T[:top], order, strict=False):
        named += ax.plot(Cs, line, marker=marker, label=names[j])
    ax.plot(Cs, lines[:, top:], color="lightgrey", linewidth=0.5, zorder=1)
    label = f"C = {model.C_:.3g}"
    named.append(ax.axvline(model.C_, color="black", linewidth=1, label=label))
    ax.set(xscale="log", xlabel="C (the penalty weakens →)", ylabel="coefficient")
    right = ax.twinx()
    right.plot(Cs, model.scores_.mean(axis=1), "k:", marker=marker)
    right.set_ylabel("mean held-out score (dotted)")
    longest = max(len(str(line.get_label())) for line in named)
    above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "fontsize": "small"}
    _legend(ax, named, ncols=4 if longest <= _SHORT_NAME else 2, **above)
    return ax


@documented
def convergence(
    models: Any | Sequence[Any] | Mapping[str, Any], *, ax: "Axes | None" = None
) -> "Axes":
    """Each solver's risk above the lowest that any reached, step by step.

    Parameters
    ----------
    models : fitted JointClassifier, or a list or a dict of them
        They must have the same data and the same `C`. A dict's keys name them.
    {ax_and_returns}
    """
    if isinstance(models, Mapping):
        named = [*models.items()]
    else:
        several = models if isinstance(models, Sequence) else [models]
        named = [("", model) for model in several]
    if not named:
        raise ValueError("models is empty. Pass at least one JointClassifier.")
    for _, model in named:
        check_model(model, "risk_history_", "JointClassifier")
    named = [(str(name), first_estimator(model)) for name, model in named]
    lowest = min(model.risk_history_.min() for _, model in named)
    ax, lines = _axes(ax), []
    for name, model in named:
        plain = not model.accelerate and model.solver != "lbfgs"
        lines += ax.semilogy(
            np.maximum(model.risk_history_ - lowest, 1e-14),
            marker=".",
            label=name or model.solver.upper() + ", plain" * plain,
        )
    ax.set(xlabel="step", ylabel="risk above the lowest found")
    ax.locator_params(axis="x", integer=True)
    _legend(ax, lines)
    return ax


@documented
def effects(
    model: Any,
    features: Any = None,
    *,
    level: float = 0.95,
    top: int = 12,
    ax: Any = None,
) -> np.ndarray:
    """Each column's effect on the log-odds in a smooth model, with its band.

    The effects are those of `explain`, so 0 is the average row. The band holds point by
    point, given the estimate of c. A curve ends where the model holds it flat, and of
    many categories, the dozen that differ most clearly are drawn. In a new figure, a
    band that is far wider than the effects runs off the panel.

    Parameters
    ----------
    model : fitted PUSmoothClassifier
        After an audit, the effects have its corrections, but the bands hold only the
        first stage's error.
    features : list of names or positions, or None, default=None
        The columns to draw. None takes those with the largest effects.
    {level}
    top : int, default=12
        The most columns to draw, if `features` and `ax` are None.
    ax : array-like of matplotlib Axes, or None, default=None
        One for each column. None makes a new figure.

    Returns
    -------
    axes : ndarray of matplotlib Axes
        The panels, as a flat array.
    """
    result = check_model(model, "explain", "PUSmoothClassifier")
    names, z = result.feature_names(), math.sqrt(squared_quantile(check_level(level)))
    chosen = select("features", features, len(names), names)
    candidates = np.argsort(-result.predictor.effects.sizes[:-1], kind="stable")
    candidates = class_columns(result, candidates)
    if features is None:
        most = check_count("top", top) if ax is None else np.size(ax)
        chosen = candidates[:most]
    if others := np.setdiff1d(chosen, candidates).tolist():
        raise ValueError(
            f"{names[others[0]]!r} is one of the label_features, which "
            "have no effect on the class. See coef_table(model, labelling=True)."
        )
    panels, curves = _panels(len(chosen), ax), [_curve(result, j) for j in chosen]
    for j, panel, curve in zip(chosen, panels, curves, strict=True):
        column = result.schema.columns[j]
        _draw(panel, curve, column, z)
        panel.set_xlabel(printable(names[j]) + _UNITS.get(column.kind, ""), **_LITERAL)
    for panel in panels[:: _ACROSS if ax is None else 1]:
        panel.set_ylabel("effect on the log-odds")
    if ax is None:
        title = f"Effects, with {100 * level:g}% bands"
        title += ", after the audit" * bool(result.audit)
        if features is None and len(chosen) < len(candidates):
            title += f": the {len(chosen)} largest of {len(candidates):,}"
        panels[0].figure.suptitle(title)
        _limit_bands(panels[0], curves, z)
    return panels


def _limit_bands(ax: "Axes", curves: list[Curve], z: float) -> None:
    """The panels share their axis, so one wide band would flatten every effect."""
    _, effect, error = np.hstack(curves)
    if len(effect) and (room := max(np.ptp(effect) / 4, 2 * z * np.median(error))):
        ax.set_ylim(*np.clip(ax.get_ylim(), effect.min() - room, effect.max() + room))


def _curve(result: Result, column: int) -> Curve:
    effects = result.predictor.effects
    values, effect, error = curve = effects.curve(result.predictor.basis, column)
    if not result.audit:
        return curve
    three = np.zeros((3, len(values), len(effects.means)))
    three[:, :, column] = effect - error, effect, effect + error
    low, middle, high = audited_effects(result, three)[1][:, :, column]
    return Curve(values, middle, np.abs(high - low) / 2)


def _panels(count: int, ax: Any) -> np.ndarray:
    if not count:
        raise ValueError("features is empty. List some columns, or pass None.")
    if ax is not None:
        if np.size(ax) < count:
            raise ValueError(f"{count} features need as many axes; got {np.size(ax)}.")
        return np.ravel(ax)[:count]
    rows = math.ceil(count / _ACROSS)
    shape = rows, min(count, _ACROSS)
    size = np.multiply(_PANEL_SIZE, shape[::-1])
    options = {"figsize": size, "layout": "constrained", "squeeze": False}
    panels = _pyplot().subplots(*shape, sharey=True, **options)[1].ravel()
    for spare in panels[count:]:
        spare.remove()
    return panels[:count]


def _draw(ax: "Axes", curve: Curve, column: Column, z: float) -> None:
    ax.axhline(0, color="grey", linewidth=0.8)
    if column.is_categorical or len(curve.values) <= 2:
        _draw_levels(ax, curve, column, z)
        return
    missing = np.isnan(curve.values)
    x, effect, error = (values[~missing] for values in curve)
    half = z * error
    ax.locator_params(axis="x", nbins=4)  # long numbers would run together
    ax.plot(_shown(x, column), effect, color="C0")
    ax.fill_between(_shown(x, column), effect - half, effect + half, alpha=0.25, lw=0)
    if missing.any():
        beyond = _shown(x[-1:] + 0.12 * (x[-1] - x[0]), column)
        effect, half = curve.effect[missing], z * curve.error[missing]
        ax.errorbar(beyond, effect, half, fmt="s", color="C1", label="missing")
        ax.legend(fontsize="small")
    if column.kind == DATE:
        ax.set_xlim(*np.clip(ax.get_xlim(), *_DAYS))
        dates = _pyplot().matplotlib.dates
        locator = dates.AutoDateLocator(minticks=2, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def _draw_levels(ax: "Axes", curve: Curve, column: Column, z: float) -> None:
    values, effect, error = curve
    clarity = np.abs(effect) / np.maximum(error, 1e-300)
    shown = np.sort(np.argsort(-clarity, kind="stable")[:_MOST_LEVELS])
    if column.kind == CATEGORY:
        keys = [_by_numbers(value, column) for value in values[shown]]
        shown = shown[sorted(range(len(keys)), key=keys.__getitem__)]
    places = np.arange(len(shown))
    ax.errorbar(places, effect[shown], z * error[shown], fmt="o", color="C0")
    texts = [_level(value, column) for value in values[shown]]
    angle, side = (45, "right") if sum(map(len, texts)) > _ROOM else (0, "center")
    ax.set_xticks(places, texts, rotation=angle, ha=side, **_LITERAL)
    ax.set_xlim(-0.5, max(len(shown), 1) - 0.5)
    if not len(shown):
        ax.set_title("no value is common enough to draw", fontsize="small")
    elif len(shown) < len(values):
        ax.set_title(f"{len(shown)} of {len(values):,} common levels", fontsize="small")


def _by_numbers(value: float, column: Column) -> tuple[bool, list[Any]]:
    """So that "(5, 40]" comes before "(40, 50]", and missing values come last."""
    parts = re.split(r"(\d{1,18})", _level(value, column))
    return math.isnan(value), [int(p) if k % 2 else p for k, p in enumerate(parts)]


def _level(value: float, column: Column) -> str:
    if math.isnan(value):
        return "missing"
    if column.kind == DATE:
        return np.datetime_as_string(_shown(np.array(value), column), "auto").item()
    text = printable(column.level(value)) if column.is_categorical else f"{value:.12g}"
    return shorten(text, _LONGEST_LEVEL)


def _shown(days: np.ndarray, column: Column) -> np.ndarray:
    """Dates as dates, and anything else as it is."""
    if column.kind != DATE:
        return days
    seconds = np.round(np.clip(days, *_DAYS) * 86_400).astype(np.int64)
    return seconds.astype("datetime64[s]")


@documented
def evidence(model: Any, *, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """What the data say about c, with the estimate and its interval.

    The curve is the posterior density under `C="auto"`, and otherwise the profile
    likelihood. After a case-control fit, the figure is of the class prior.

    Parameters
    ----------
    model : fitted PULogisticRegression or PUSmoothClassifier
        It must have estimated c. An audit does not change the figure.
    {level}
    {ax_and_returns}
    """
    kind = "PULogisticRegression or PUSmoothClassifier"
    result = replace(check_model(model, "summary", kind), audit=None)
    sampling, uncertainty = result.sampling, result.defined_uncertainty()
    if uncertainty.kind == "given":
        raise ValueError("c or the prior was given, so there is no evidence to draw.")
    lines = zip((sampling.c, sampling.prior), result.intervals(level), strict=True)
    estimate, (low, high) = next(iter(sampling.estimates(*lines).values()))
    values, height = sampling.evidence(uncertainty)
    ax = _axes(ax)
    (line,) = ax.plot(values, height)
    inside = np.linspace(low, high, 200)
    ax.fill_between(
        inside,
        np.interp(inside, values, height),
        color=line.get_color(),
        alpha=0.25,
        linewidth=0,
        label=f"{100 * level:g}% interval, {low:.3g} to {high:.3g}",
    )
    ax.axvline(estimate, color="black", linewidth=1, label=f"estimate, {estimate:.3g}")
    is_density = uncertainty.kind == "posterior"
    ax.set(
        xlabel=sampling.estimand,
        ylabel="posterior density" if is_density else "relative likelihood",
        ylim=(0, 1.3 * height.max()),
    )
    ax.legend(loc="upper right")
    return ax


@documented
def labeled_share(
    model: Any, X: Input, y: Input, *, bins: int = 10, ax: "Axes | None" = None
) -> "Axes":
    """The fitted against the observed share of labeled rows, by score.

    If the model is right, the observed shares follow the fitted ones and level off at
    c. The bars are 95% intervals.

    Parameters
    ----------
    model : fitted classifier, or a Pipeline that ends in one
        Any pufast classifier with a label frequency, audited or not.
    X : array, DataFrame or sparse matrix
        The rows, in memory.
    y : array-like of shape (n_samples,)
        The observed labels, coded as in `fit`.
    bins : int, default=10
        The number of groups of equal size into which the rows are sorted.
    {ax_and_returns}
    """
    kind = "classifier with a label frequency"
    result = check_model(model, "predict_label_proba", kind)
    refuse_dask("X", X)
    transformers, final = open_pipeline(model)
    for transformer in transformers:
        X = transformer.transform(X)
    fitted = final.predict_label_proba(X)[:, 1]
    labeled = match_labels(y, len(fitted), result.classes)
    order = np.argsort(final.decision_function(X), kind="stable")
    groups = np.array_split(order, min(check_count("bins", bins), len(order)))
    middle = 100 * (np.arange(len(groups)) + 0.5) / len(groups)
    observed = np.array([labeled[group].mean() for group in groups])
    low, high = wilson_ends(observed, [1 / len(group) for group in groups], 0.95)
    ax = _axes(ax)
    ax.plot(middle, [fitted[group].mean() for group in groups], label="fitted")
    (points,) = ax.plot(middle, observed, "o", label="observed")
    ax.vlines(middle, low, high, color=points.get_color())
    c = final.label_frequency_
    ax.axhline(c, color="grey", linestyle="--", linewidth=1, label=f"c = {c:.3g}")
    ax.set(xlabel="percentile of the score", ylabel="share of rows labeled")
    ax.legend()
    return ax


@documented
def gains(
    model: Any,
    X: Input,
    y: Input,
    *,
    sample_weight: Input = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The share of the hidden positives found, against the unlabeled rows contacted.

    It draws the `recall` and `precision` of `pufast.gains`, and marks how many rows it
    takes to find 50% and 80%.

    Parameters
    ----------
    model : fitted classifier, or a Pipeline that ends in one
        Any pufast classifier with a label frequency, audited or not.
    {X_and_y}
    sample_weight : array-like of shape (n_samples,) or None, default=None
        How many rows each row counts as.
    {ax_and_returns}
    """
    table = _queries.gains(model, X, y, sample_weight=sample_weight)
    n, marks = len(table["row"]), _queries.milestones(table["recall"])
    if not marks:
        raise ValueError(
            "The model expects no hidden positive in these rows, so there are no gains "
            "to draw."
        )
    shown = np.unique(np.linspace(0, n - 1, _MOST_POINTS).round().astype(np.intp))
    ax = _axes(ax)
    label = f"recall, of {table['found'][-1]:,.0f} hidden positives"
    recall = table["recall"]
    (line,) = ax.plot(np.append(0, shown + 1), np.append(0, recall[shown]), label=label)
    ax.plot(shown + 1, table["precision"][shown], label="precision")
    ax.plot([0, n], [0, 1], ":", color="grey", label="recall in a random order")
    for (share, rows), marker in zip(marks.items(), "os", strict=True):
        label = f"{share:.0%} in the first {rows:,} rows"
        ax.plot(rows, recall[rows - 1], marker, color=line.get_color(), label=label)
    ax.set(xlabel="unlabeled rows, best first", ylabel="expected share")
    ax.set(xlim=(0, n), ylim=(0, 1.02))
    ax.legend(loc="best")
    return ax


@documented
def counts(table: Any, *, top: int = 30, ax: "Axes | None" = None) -> "Axes":
    """A count by group, as bars.

    Each bar is a group's prevalence, parted into the positives that are known and those
    that are hidden, and the line is its interval.

    Parameters
    ----------
    table : dict of arrays, or DataFrame
        What `pufast.count_hidden` or `pufast.Review.count` gave. The groups keep its
        order.
    top : int, default=30
        The most groups to draw. Those with the most hidden positives are chosen, and
        the title says so.
    {ax_and_returns}
    """
    names = [*table] if isinstance(table, Mapping) else column_names(table) or []
    if missing := [name for name in _COUNT_COLUMNS if name not in names]:
        raise TypeError(
            "plot.counts takes the table that count_hidden or Review.count gives; this "
            f"{type(table).__name__} has no column {missing[0]!r}."
        )
    columns = [as_array(table[name]) for name in _COUNT_COLUMNS]
    n = len(columns[0])
    shown = np.sort(np.argsort(-columns[3], kind="stable")[: check_count("top", top)])
    group, rows, labeled, hidden, whole, low, high = (v[shown] for v in columns)
    # After a case-control fit, the labeled rows are no part of the population.
    found = as_array(table["found"])[shown] if "found" in names else 0
    is_pooled = whole * rows - (hidden + found) < labeled * (1 + whole) / 2
    known = whole - hidden / np.maximum(rows - is_pooled * labeled, 1e-300)
    ax, places = _axes(ax), np.arange(len(shown))
    ax.barh(places, known, color="C0", label="known")
    ax.barh(places, whole - known, left=known, color="C0", alpha=0.4, label="hidden")
    ax.hlines(places, low, high, color="black", label="interval")
    texts = [printable(shorten(group_name(name))) for name in group]
    ax.set_yticks(places, texts, **_LITERAL)
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    ax.set(xlabel="prevalence", xlim=(0, None), ylim=(len(shown) - 0.5, -0.5))
    title = f"the {len(shown):,} of {n:,} groups with the most hidden positives"
    legend = ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    legend.set(title=title if len(shown) < n else None, frame_on=False)
    return ax


@documented
def review(review: Any, *, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """The positives that a `Review` has found, against the rows that it has checked.

    The colours say how the rows were chosen. The band is the interval of its `count`,
    added to the positives found, and the title says what that rests on.

    Parameters
    ----------
    review : Review
        It may be at any stage.
    {level}
    {ax_and_returns}
    """
    estimates = estimates_of(review)
    table, log = estimates.count(check_level(level)), estimates.log
    rows, found = log.history(), estimates.found
    curve = np.cumsum(np.append(0, estimates.data.counts[rows] * log.answer[rows]))
    total, low, high = (found + table[name][0] for name in ("hidden", "low", "high"))
    ax, unlabeled = _axes(ax), int(log.eligible.sum())
    label = f"found and still hidden: {total:,.0f} ({low:,.0f} to {high:,.0f})"
    ax.axhspan(low, high, color="grey", alpha=0.2, linewidth=0)
    ax.axhline(total, color="black", linewidth=1, label=label)
    ax.plot([0, unlabeled], [0, total], ":", color="grey", label="in a random order")
    steps = np.add.outer(range(len(rows)), [0, 1, 1])  # a segment, and then a gap
    for k, (name, chosen) in enumerate(sources(log, rows).items()):
        if chosen.any():
            x, y = steps[chosen], curve[steps[chosen]] * [1, 1, np.nan]
            ax.plot(x.ravel(), y.ravel(), f"C{k}", label=f"{name}: {len(x):,} rows")
    title = "Without a random round, the band rests on the stopping test"
    if estimates.draws:
        title = f"The band is a {100 * level:g}% interval, from the random rounds"
    ax.set_title(title if high > low else "Every row is checked", fontsize="medium")
    ax.locator_params(integer=True)
    top = 1.05 * min(high, 2 * total) or 1  # a wide band must not flatten the curve
    ax.set(xlabel="rows checked", ylabel="positives found", ylim=(0, top))
    ax.set_xlim(0, min(unlabeled, 1.5 * len(rows) or unlabeled))
    ax.legend(loc="best")
    return ax


def _axes(ax: "Axes | None") -> "Axes":
    """The caller's axes, or those of a new figure."""
    return _pyplot().subplots(layout="constrained")[1] if ax is None else ax


def _pyplot() -> Any:
    return import_extra("matplotlib.pyplot", "pufast.plot", "plot")


def _legend(ax: "Axes", handles: Sequence[Any], **options: Any) -> None:
    """A literal legend. Matplotlib's own drops names that begin with an underscore."""
    texts = ax.legend(handles, ["?"] * len(handles), **options).get_texts()
    for text, handle in zip(texts, handles, strict=True):
        text.set(text=handle.get_label(), **_LITERAL)

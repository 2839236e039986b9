"""The figure of a smooth model's effects."""

import math
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from pufast._data.arguments import check_count, check_level, select
from pufast._data.tables import DATE, DURATION, TEXT, Column
from pufast._estimators.base import check_model
from pufast._inference.sampling import squared_quantile
from pufast._reports.coefficients import audited_effects, label_sources
from pufast._reports.table import printable
from pufast._result.result import Result
from pufast._smooth.effects import Curve
from pufast.plot._canvas import literal, pyplot

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_LEVELS = 12  # in one panel
_LONGEST_LEVEL, _ROOM = 18, 28  # characters, of one level and of all side by side
_DAYS = -719_162, 2_932_896  # the years 1 to 9999, which Matplotlib can show
_ACROSS, _PANEL_SIZE = 4, (3.2, 2.8)  # inches


def effects(
    model: Any,
    features: Any = None,
    *,
    level: float = 0.95,
    top: int = 12,
    ax: Any = None,
) -> np.ndarray:
    """Each column's effect on the log-odds in a `PUSmoothClassifier`, with its band.

    `features` lists the names or positions to draw. None takes the `top` with the
    largest effects. `ax` is an axes for each, or None for a new figure; they are
    returned as a flat array.

    The effects are those of `explain`, so 0 is the average row. The band holds point by
    point, given the estimate of c. A curve ends where the model holds it flat, and of
    many categories, the dozen that differ most clearly are drawn.

    Of an `AuditedClassifier`, the effects have the audit's corrections, but the bands
    hold only the first stage's error.
    """
    result = check_model(model, "explain", "PUSmoothClassifier")
    names, z = result.feature_names(), math.sqrt(squared_quantile(check_level(level)))
    chosen = select("features", features, len(names), names)
    candidates = np.argsort(-result.predictor.effects.sizes[:-1], kind="stable")
    candidates = candidates[~np.isin(candidates, label_sources(result))]
    if features is None:
        most = check_count("top", top) if ax is None else np.size(ax)
        chosen = candidates[:most]
    if others := np.setdiff1d(chosen, candidates).tolist():
        raise ValueError(
            f"{names[others[0]]!r} is one of the label_features, which "
            "have no effect on the class. See coef_table(model, labelling=True)."
        )
    panels = _panels(len(chosen), ax)
    for j, panel in zip(chosen, panels, strict=False):
        column = result.schema.columns[j]
        _draw(panel, _curve(result, j), column, z)
        unit = " (days)" * (column.kind == DURATION)
        literal(panel.set_xlabel(printable(names[j]) + unit))
    for panel in panels[:: _ACROSS if ax is None else 1]:
        panel.set_ylabel("effect on the log-odds")
    if ax is None:
        title = f"Effects, with {100 * level:g}% bands"
        title += ", after the audit" * bool(result.audit)
        if features is None and len(chosen) < len(candidates):
            title += f": the {len(chosen)} largest of {len(candidates):,}"
        panels[0].figure.suptitle(title)
    return panels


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
    panels = pyplot().subplots(*shape, sharey=True, **options)[1].ravel()
    for spare in panels[count:]:
        spare.remove()
    return panels[:count]


def _draw(ax: "Axes", curve: Curve, column: Column, z: float) -> None:
    ax.axhline(0, color="grey", linewidth=0.8)
    if column.is_categorical or len(curve.values) <= 2:
        _draw_levels(ax, curve, column, z)
        return
    missing = np.isnan(curve.values)
    x, effect, half = (
        curve.values[~missing],
        curve.effect[~missing],
        z * curve.error[~missing],
    )
    ax.plot(_shown(x, column), effect, color="C0")
    ax.fill_between(_shown(x, column), effect - half, effect + half, alpha=0.25, lw=0)
    if missing.any():
        beyond = _shown(x[-1:] + 0.12 * (x[-1] - x[0]), column)
        effect, half = curve.effect[missing], z * curve.error[missing]
        ax.errorbar(beyond, effect, half, fmt="s", color="C1", label="missing")
        ax.legend(fontsize="small")
    if column.kind == DATE:
        ax.set_xlim(*np.clip(ax.get_xlim(), *_DAYS))
        dates = pyplot().matplotlib.dates
        locator = dates.AutoDateLocator(minticks=2, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def _draw_levels(ax: "Axes", curve: Curve, column: Column, z: float) -> None:
    values, effect, error = curve
    clarity = np.abs(effect) / np.maximum(error, 1e-300)
    shown = np.sort(np.argsort(-clarity, kind="stable")[:_MOST_LEVELS])
    if column.kind == TEXT:
        keys = [_by_numbers(value, column) for value in values[shown]]
        shown = shown[sorted(range(len(keys)), key=keys.__getitem__)]
    places = np.arange(len(shown))
    ax.errorbar(places, effect[shown], z * error[shown], fmt="o", color="C0")
    texts = [_level(value, column) for value in values[shown]]
    slanted = sum(map(len, texts)) > _ROOM
    ax.set_xticks(
        places, texts, rotation=45 * slanted, ha="right" if slanted else "center"
    )
    ax.set_xlim(-0.5, max(len(shown), 1) - 0.5)
    literal(*ax.get_xticklabels())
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
    return text if len(text) <= _LONGEST_LEVEL else text[: _LONGEST_LEVEL - 1] + "…"


def _shown(days: np.ndarray, column: Column) -> np.ndarray:
    """Dates as dates, and anything else as it is."""
    if column.kind != DATE:
        return days
    return (
        np.round(np.clip(days, *_DAYS) * 86_400)
        .astype(np.int64)
        .astype("datetime64[s]")
    )

"""Figures 1 and 2: an error against c, in a panel for each data set."""

import math
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from PIL import Image

from bench.papers.joint.methods import Method
from bench.papers.joint.scores import Score, set_mean

_LABELS = {"ae": "Approximation error", "lfe": "Label-frequency error"}
_COLOURS = ("#e69f00", "#d55e00", "#009e73", "#56b4e9", "#0072b2", "#000000", "#cc79a7")
_MARKERS = "v^sDox*"


def draw(
    scores: Sequence[Score], methods: Sequence[Method], measure: str, path: Path
) -> None:
    """Means with standard errors; a budgeted method's few fits are left unjoined."""
    names = sorted({one.name for one in scores})
    width = min(len(names), 4)
    height = math.ceil(len(names) / width)
    figure = Figure(
        figsize=(max(2.6 * width, 8), 2.2 * height + 1), layout="constrained"
    )
    legend: dict[str, Any] = {}
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(height, width, place)
        for index, method in enumerate(methods):
            own = [
                one for one in scores if (one.name, one.method) == (name, method.key)
            ]
            levels = sorted({one.c for one in own})
            means = [set_mean([o for o in own if o.c == c], measure) for c in levels]
            if own:
                legend[method.title] = axes.errorbar(
                    levels,
                    [mean.value for mean in means],
                    None if method.budgeted else [mean.error for mean in means],
                    color=_COLOURS[index % len(_COLOURS)],
                    marker=_MARKERS[index % len(_MARKERS)],
                    markersize=5 if method.budgeted else 3,
                    linestyle="none" if method.budgeted else "-",
                    linewidth=1.2,
                    elinewidth=0.6,
                )
        axes.set(title=name, xlim=(0.05, 0.95), xticks=[0.1, 0.3, 0.5, 0.7, 0.9])
        axes.set_ylim(bottom=0)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Label frequency c")
    figure.supylabel(_LABELS[measure])
    figure.legend(
        [*legend.values()],
        [*legend],
        loc="outside upper center",
        ncols=len(legend),
        frameon=False,
    )
    full = BytesIO()
    figure.savefig(full, format="png", dpi=100)
    small = Image.open(full).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    small.save(path, optimize=True)

"""What the figures share: their axes, and text that is drawn as it was typed."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Text


def axes(ax: "Axes | None") -> "Axes":
    """The caller's axes, or those of a new figure."""
    return pyplot().subplots(layout="constrained")[1] if ax is None else ax


def pyplot() -> Any:
    try:
        return import_module("matplotlib.pyplot")
    except ImportError as error:
        raise ImportError(
            "pufast.plot needs matplotlib. Install the plot extra with "
            '`pip install ".[plot]"` in a clone of pufast.'
        ) from error


def literal(*texts: "Text") -> None:
    """Keep mathtext and TeX from reading texts that hold a caller's names."""
    for text in texts:
        text.set(parse_math=False, usetex=False)


def legend(ax: "Axes", handles: Sequence[Any], **options: Any) -> None:
    """A literal legend. Matplotlib's own drops names that begin with an underscore."""
    texts = ax.legend(handles, ["?"] * len(handles), **options).get_texts()
    for text, handle in zip(texts, handles, strict=True):
        text.set_text(handle.get_label())
    literal(*texts)

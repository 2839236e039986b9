"""Compiled passes over blocks of rows: the lowest layer."""

from importlib.util import find_spec

if find_spec(f"{__name__}.runtime") is None:
    raise ImportError(
        "This copy of pufast is not compiled for this Python. In the root of a clone, "
        "the source folder hides any installed pufast: run Python from another folder, "
        "or compile the source in place with `pip install -e .`"
    )

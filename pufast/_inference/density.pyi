from pufast._types import Floats

TAIL_POINTS: int

def interpolate(nodes: Floats, heights: Floats) -> tuple[Floats, Floats]: ...

from pufast._types import Flags, Floats

def loss_terms(
    z: Floats, labeled: Flags, log_c: float, weight: Floats | None, count: int
) -> Floats: ...

from pufast._design.view import Labelling
from pufast._types import Floats

def label_predictor(
    labelling: Labelling, slopes: Floats, log_c: float
) -> tuple[Floats, float, float]: ...

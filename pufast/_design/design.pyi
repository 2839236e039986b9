from pufast._design.block import Block
from pufast._design.moments import Moments
from pufast._design.source import RowSource
from pufast._types import Floats, Indices

CHEAP_WORK: float

class Design:
    source: RowSource
    block: Block | None  # the source, if it is in memory
    moments: Moments
    center: Floats
    inverse_scale: Floats
    labelling_columns: Indices
    n_features: int
    n_varying: int
    fit_intercept: bool
    weight: float
    share: float
    work: float
    sample: Design | None
    def __init__(
        self,
        source: RowSource,
        moments: Moments,
        fit_intercept: bool,
        weight: float | None = None,
    ) -> None: ...
    def use(self, source: RowSource) -> None: ...
    def with_moments(self, moments: Moments) -> Design: ...
    def roughen(self, rough: bool = True) -> None: ...
    def pack(self) -> None: ...
    def to_model(self, theta: Floats) -> tuple[Floats, float]: ...
    def to_model_covariance(self, covariance: Floats) -> Floats: ...
    def source_theta(self, theta: Floats) -> Floats: ...
    def source_gradients(self, gradients: Floats) -> Floats: ...
    def cavities(self, theta: Floats, covariance: Floats) -> list[Floats]: ...
    def from_model(self, coef: Floats, intercept: float, log_c: float) -> Floats: ...

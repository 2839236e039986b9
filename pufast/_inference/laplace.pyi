from pufast._design.design import Design
from pufast._design.source import RowSource
from pufast._inference.node import Node
from pufast._inference.relevance import Relevance
from pufast._objective import Objective
from pufast._solvers.result import Minimum
from pufast._types import Floats

TYPICAL_LOG_TAU: float
LABEL_VARIANCE: float
LAST_GAIN: float

def tau_prior(log_tau: float) -> tuple[float, float]: ...
def predictor_variance(freedom: float, curvature: float, log_tau: float) -> float: ...

class Laplace:
    objective: Objective
    design: Design
    tolerance: float
    costly: bool
    unsettled: float
    tau_gain: float
    relevance: Relevance
    stiffness: Floats
    def __init__(
        self, design: Design, relevance: Relevance, max_iter: int, log_tau: float = ...
    ) -> None: ...
    def node(self, start: Floats, log_tau: float, near: Node | None = None) -> Node: ...
    def node_at(self, mode: Floats, log_tau: float, adapt: bool = False) -> Node: ...
    def mode(self, start: Floats, log_tau: float, tol: float) -> Minimum: ...
    def use(self, source: RowSource) -> None: ...
    def rough_mode(
        self, start: Floats, log_tau: float
    ) -> tuple[Floats, float, float]: ...
    def unpenalised_gain(self) -> float: ...

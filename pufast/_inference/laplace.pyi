from typing import NamedTuple

from pufast._design.design import Design
from pufast._objective import Objective
from pufast._solvers.result import Result
from pufast._types import Floats

TYPICAL_LOG_TAU: float

class Node(NamedTuple):
    theta: Floats
    log_tau: float
    log_evidence: float
    tau_prior: float
    tangent: Floats
    slope: float
    information: float
    stretch: float
    variance: Floats

class Laplace:
    objective: Objective
    def __init__(self, design: Design, max_iter: int, log_tau: float = ...) -> None: ...
    def unpenalised_gain(self) -> float: ...
    def mode(self, start: Floats, log_tau: float, tol: float) -> Result: ...
    def node(self, start: Floats, log_tau: float) -> Node: ...

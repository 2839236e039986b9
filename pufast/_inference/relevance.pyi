from pufast._types import Floats, Indices

class Relevance:
    shares: Floats
    adapts: bool
    def __init__(self, base: Floats, blocks: Indices | None = None) -> None: ...

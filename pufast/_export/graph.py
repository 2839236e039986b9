"""A formula as an ONNX graph of standard operators, in double precision."""

from typing import Any

import numpy as np

from pufast._data.tables import CATEGORY, DATE, DURATION, OTHER, Column
from pufast._export.expression import Formula, Node, level_codes, refuse_clashes
from pufast._version import __version__
from pufast._warnings import import_extra

_OPSETS, _IR_VERSION = {"": 20, "ai.onnx.ml": 4}, 9  # the first that can trim a string
_OUTPUTS = "label", "probabilities"
_PLAIN = {"add": "Add", "multiply": "Mul", "exp": "Exp", "log": "Log"}
_UNITS = {
    CATEGORY: 'A level, or "" if it is missing.',
    DATE: "Days since 1970-01-01 in UTC, or NaN if missing.",
    DURATION: "Days, or NaN if missing.",
}


class Graph:
    """A graph under construction. Values go by name, and have the shape (n, 1)."""

    def __init__(self, formula: Formula) -> None:
        refuse_clashes(formula.names, _OUTPUTS, "ONNX")
        self.onnx, self.formula = import_extra("onnx", "to_onnx", "onnx"), formula
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.prefix = "_"
        while any(name.startswith(self.prefix) for name in formula.names):
            self.prefix += "_"

    def build(self) -> Any:
        (names, columns, classes, nodes), helper = self.formula, self.onnx.helper
        values: dict[Node, str] = {}
        for node in nodes:
            values[node] = self.render(node, *map(values.__getitem__, node.arguments))
        # This gives a value for each row, even if the model uses no column.
        rows = self.call("Shape", names[0])
        positive = self.call("Expand", values[nodes[-1]], rows)
        self.call("Concat", self.call("Sub", 1.0, positive), positive, axis=1)
        self.nodes[-1].output[0] = both = _OUTPUTS[1]
        classes = np.array(classes.tolist())  # which gives objects their own type
        self.call("Gather", classes, self.call("ArgMax", both, axis=1, keepdims=0))
        self.nodes[-1].output[0] = _OUTPUTS[0]

        def declare(name: str, dtype: Any, *shape: int, about: Any = "") -> Any:
            kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            return helper.make_tensor_value_info(name, kind, ["n", *shape], about or "")

        inputs = [
            declare(name, str if kind == CATEGORY else float, 1, about=_UNITS.get(kind))
            for name, (kind, *_) in zip(names, columns, strict=True)
        ]
        outputs = declare(_OUTPUTS[0], classes.dtype), declare(both, float, 2)
        return helper.make_model(
            helper.make_graph(self.nodes, "pufast", inputs, outputs, self.constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="pufast",
            producer_version=__version__,
        )

    def render(self, node: Node, *arguments: str) -> str:
        call, data = self.call, node.data
        match node.operation:
            case "constant":
                return self.name(data)
            case "column":
                name, column = self.formula.names[data], self.formula.columns[data]
                return self.code(name, column) if column.kind == CATEGORY else name
            case "cos":  # runtimes had no cosine of doubles until lately
                return call("Sin", call("Add", *arguments, np.pi / 2))
            case "inverse":
                return call("Div", 1.0, *arguments)
            case "if missing":
                return call("Where", call("IsNaN", arguments[0]), *arguments[1:])
            case "look up":  # adding 0 turns -0 into the key 0
                keys = np.asarray(data[0]) + 0.0
                return self.look_up(call("Add", *arguments, 0.0), keys, *data[1:])
            case "interpolate":
                knots, heights = np.array(data, float)
                ramps = call("Min", call("Max", *arguments, knots[:-1]), knots[1:])
                slopes = (np.diff(heights) / np.diff(knots))[:, None]
                rises = call("MatMul", call("Sub", ramps, knots[:-1]), slopes)
                return call("Add", rises, heights[0])
        return call(_PLAIN[node.operation], *arguments)

    def code(self, name: str, column: Column) -> str:
        """Each string's code. ONNX cannot lower case, so usual spellings are listed."""
        exact, loose = level_codes(column)
        codes = {
            spelling: code
            for level, code in loose.items()
            for case in (str.lower, str.upper, str.title, str.capitalize)
            if (spelling := case(level)).casefold() == level.casefold()
        } | exact
        # maxsplit=0 only trims spaces. The extra "." ensures that some cell has text.
        cells = self.call("Concat", self.call("Squeeze", name, [1]), ["."], axis=0)
        cells = self.call("StringSplit", cells, maxsplit=0)
        self.nodes[-1].output.append(f"{cells} counts")
        cells = self.call("Slice", cells, [0], [-1])
        return self.look_up(cells, np.array([*codes], object), [*codes.values()], OTHER)

    def look_up(self, x: str, keys: np.ndarray, values: Any, otherwise: float) -> str:
        tensor = self.onnx.numpy_helper.from_array
        places = self.call(
            "LabelEncoder",
            x,
            domain="ai.onnx.ml",
            keys_tensor=tensor(keys),
            values_tensor=tensor(np.arange(len(keys), dtype=np.int64)),
            default_tensor=tensor(np.array([len(keys)], np.int64)),
        )
        return self.call("Gather", np.array([*values, otherwise], float), places)

    def call(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        inputs, output = [*map(self.name, arguments)], f"{self.prefix}{len(self.nodes)}"
        make = self.onnx.helper.make_node
        self.nodes.append(make(operator, inputs, [output], **attributes))
        return output

    def name(self, value: Any) -> str:
        """A value's name. A string is one already; anything else becomes a constant."""
        if isinstance(value, str):
            return value
        name, array = f"{self.prefix}c{len(self.constants)}", np.asarray(value)
        array = array.astype(np.int64) if array.dtype.kind == "i" else array
        self.constants.append(self.onnx.numpy_helper.from_array(array, name))
        return name

"""Writing an ONNX graph as ordinary function calls."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

_OPSET, _IR_VERSION = 20, 9
INPUT = "pixels"
"""The name of the (1, 3, height, width) float32 input."""


class Graph:
    """`graph.Add(a, b)` appends that operator, and gives the name of its result.

    An input is such a name, or anything that NumPy takes for an array of constants.
    """

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def __getattr__(self, operator: str) -> Callable[..., str]:
        return partial(self._apply, operator)

    def serialised(self, output: str) -> bytes:
        """Finish the graph, with this float32 result."""
        inputs, outputs = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
            for name, shape in ((INPUT, (1, 3, "height", "width")), (output, None))
        ]
        graph = helper.make_graph(self._nodes, "features", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return model.SerializeToString()

    def _apply(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        result = f"result{len(self._nodes)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, values: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

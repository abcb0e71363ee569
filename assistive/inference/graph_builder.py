"""Builds ONNX models node by node."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

OPSET_VERSION, IR_VERSION = 17, 8
"""The first opset that has LayerNormalization, and its file format version."""


class GraphBuilder:
    """Builds an ONNX model with float32 inputs and one float32 output, which is that of the last node."""

    def __init__(self, base_path: Path | None = None, dtype: DTypeLike = np.float32) -> None:
        """Start with the nodes of the model at `base_path`, if given. `dtype` is the type of constants."""
        self._graph = onnx.load(base_path).graph if base_path else onnx.GraphProto()
        self._dtype = dtype
        if base_path:  # `serialize` gives the base model's output name to another node.
            self._graph.node[-1].output[0] = f"n{len(self._graph.node) - 1}"

    @property
    def last_output(self) -> str:
        """The output name of the last node."""
        return self._graph.node[-1].output[0]

    def add_constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> str:
        """Add `value` as an initializer of type `dtype` (default: the builder's), and return its name."""
        name = f"c{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype or self._dtype), name))
        return name

    def add_node(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add a node and return its output name. An input that is not a tensor name becomes a constant."""
        names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        output_name = f"n{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, names, [output_name], **attributes))
        return output_name

    def serialize(
        self, name: str, shapes: Mapping[str, Sequence[int | str | None] | None], **metadata: str
    ) -> bytes:
        """Return the model file. `shapes` maps each input name, and then the output name, to its shape."""
        *inputs, output = (
            helper.make_tensor_value_info(key, onnx.TensorProto.FLOAT, shape) for key, shape in shapes.items()
        )
        graph = helper.make_graph(self._graph.node, name, inputs, [output], self._graph.initializer)
        graph.node[-1].output[0] = output.name
        domains = sorted({node.domain for node in graph.node} | {""})
        opsets = [helper.make_opsetid(domain, 1 if domain else OPSET_VERSION) for domain in domains]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        helper.set_model_props(model, metadata)
        return model.SerializeToString()

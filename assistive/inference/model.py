"""Loads and validates a head's ONNX file, shipped or trained by the user."""

import json
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from assistive.common.errors import NonFiniteError, UserError
from assistive.inference.runtimes import OnnxRuntime
from assistive.types.frame import Array

MAX_BYTES, MAX_NODES = 20_000_000, 64
MAX_TENSOR_DIMENSION, MAX_ATTRIBUTE_VALUE = 2048, 4
"""These bound the size of the output. The attributes are kernel sizes, strides, padding and dilation."""
ALLOWED_OPERATORS = ("Conv", "Relu", "Add", "ReduceMax", "Identity")


class Model:
    """An ONNX model with input "features" and output "maps". Its `card` metadata names its kind."""

    FORMAT = 1
    """The supported version of the card format."""

    def __init__(self, kind: str, path: str | Path | None = None) -> None:
        """Load the model at `path`, or the shipped one for `kind`. Raise UserError if it is invalid."""
        shipped_path = Path(str(files("assistive_models"))) / f"{kind}.onnx"
        self.path = path = Path(path).expanduser() if path else shipped_path
        try:
            if path != shipped_path and not _is_safe_graph(path):
                raise ValueError
            self._runtime = OnnxRuntime(path)
            metadata = self._runtime.session.get_modelmeta().custom_metadata_map
            self.card: dict[str, Any] = json.loads(metadata["assistive"])
            signature = self.card["format"], self.card["kind"]
            if signature != (self.FORMAT, kind):
                actual = f"a head of format {signature[0]} for '{signature[1]}'"
                raise UserError(f"{path} is {actual}. This needs format {self.FORMAT}, for '{kind}'.")
            if not self.fits():
                raise ValueError
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}.") from None
        except UserError:
            raise
        except Exception:
            raise UserError(f"{path} is not a head. Make one with assistive teach or train.") from None

    def fits(self) -> bool:
        """Override this to validate the card and the network. False or an exception rejects the file."""
        return True

    def maps(self, features: Array) -> Array:
        """Run the network. `features` and the result have the shape (channels, rows, columns)."""
        maps = self._runtime.run({"features": features[None]})[0]
        if not np.isfinite(maps).all():
            raise NonFiniteError("a head returned non-finite scores")
        return maps


def _is_safe_graph(path: Path) -> bool:
    """Return whether the graph has only allowed operators, which cannot loop, expand or read other files."""
    import onnx

    if path.stat().st_size > MAX_BYTES or not path.is_file():
        return False
    model = onnx.load(path, "protobuf", load_external_data=False)
    graph, constants = model.graph, {tensor.name for tensor in model.graph.initializer}
    is_safe = len(graph.node) <= MAX_NODES and not (model.functions or graph.sparse_initializer)
    for tensor in graph.initializer:
        is_safe &= not tensor.data_location and max(tensor.dims, default=0) <= MAX_TENSOR_DIMENSION
    for node in graph.node:
        weights = node.input[1:] if node.op_type == "Conv" else []
        is_safe &= node.op_type in ALLOWED_OPERATORS and set(weights) == set(node.input) & constants
        is_safe &= all(max(attribute.ints, default=0) <= MAX_ATTRIBUTE_VALUE for attribute in node.attribute)
    return is_safe

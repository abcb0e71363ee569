"""Writes heads as ONNX files."""

import json
from typing import Any

from assistive import Array, GraphBuilder, Head


def serialize_head(graph: GraphBuilder, card: dict[str, Any]) -> bytes:
    """Return the ONNX file of `graph`, from input "features" to output "maps", with `card` as metadata."""
    shapes = dict.fromkeys(("features", "maps"), (1, None, "rows", "columns"))
    return graph.serialize("head", shapes, assistive=json.dumps({"format": Head.FORMAT, **card}))


def build_linear_head(layer: Array, card: dict[str, Any], base: Head | None) -> bytes:
    """Return a head whose maps are `layer` (a row of weights and a bias per map) plus those of `base`."""
    graph = GraphBuilder(base.path if base else None)
    base_maps = graph.last_output if base else None
    maps = graph.add_node("Conv", "features", layer[:, :-1, None, None], layer[:, -1])
    if base_maps:
        graph.add_node("Add", base_maps, maps)
    return serialize_head(graph, card)

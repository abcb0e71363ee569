"""Builds the DINOv2-small ONNX graph from its safetensors file, so that inference does not need torch.

The graph's inputs are patches and position embeddings, so it serves portrait and landscape images.
"""

from pathlib import Path

import numpy as np
from onnx import TensorProto
from safetensors import safe_open
from safetensors.numpy import load_file

from assistive.inference.graph_builder import GraphBuilder
from assistive.inference.runtimes import Precision
from assistive.types.frame import Array

EMBEDDING_SIZE, HEAD_COUNT, LAYER_COUNT, HEAD_SIZE = 384, 6, 12, 64
IMAGENET_MEAN, IMAGENET_STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
MAX_QUANTIZED_WEIGHT = 63
"""Seven bits, because processors without VNNI add pairs of 8-bit products in 16 bits and overflow."""


def read_position_embeddings(weights_path: Path) -> Array:
    """Return the position embeddings of the patch grid that the model was trained on, a row per patch."""
    with safe_open(weights_path, "np") as file:
        return file.get_tensor("embeddings.position_embeddings")[0, 1:]


def build_backbone_graph(weights_path: Path, precision: Precision, patch_count: int) -> bytes:
    """Return the model file. Its input "patches" holds RGB values from 0 to 255, a row per 14x14 patch."""
    builder = GraphBuilder(dtype=np.float16 if precision == "float16" else np.float32)
    add_node, tensors = builder.add_node, load_file(weights_path)
    compute_type = TensorProto.FLOAT16 if precision == "float16" else TensorProto.FLOAT

    def get_parameters(layer: str) -> tuple[Array, Array]:
        return tensors[f"{layer}.weight"], tensors[f"{layer}.bias"]

    def add_linear(x: str, weight: Array, bias: Array, quantize: bool = precision == "int8") -> str:
        if not quantize:
            return add_node("Add", add_node("MatMul", x, weight.T), bias)
        scale = np.abs(weight).max(axis=1) / MAX_QUANTIZED_WEIGHT + 1e-12
        quantized = builder.add_constant(np.round(weight.T / scale), np.int8)
        return add_node("DynamicQuantizeMatMul", x, quantized, scale, "", bias, domain="com.microsoft")

    def add_layer_norm(x: str, layer: str) -> str:
        return add_node("LayerNormalization", x, *get_parameters(layer), epsilon=1e-6)

    def add_scaled_linear(x: str, layer: str, scale_layer: str) -> str:
        (weight, bias), scale = get_parameters(layer), tensors[f"{scale_layer}.lambda1"]
        return add_linear(x, weight * scale[:, None], bias * scale)

    def add_head_projection(x: str, layer: str, axes: list[int], scale: float = 1) -> str:
        weight, bias = get_parameters(layer)
        shape = builder.add_constant([patch_count + 1, HEAD_COUNT, HEAD_SIZE], np.int64)
        projected = add_linear(x, weight * scale, bias * scale)
        return add_node("Transpose", add_node("Reshape", projected, shape), perm=axes)

    weight, bias = get_parameters("embeddings.patch_embeddings.projection")
    weight = weight.transpose(0, 2, 3, 1) / IMAGENET_STD
    bias = bias - (weight * IMAGENET_MEAN).sum(axis=(1, 2, 3))
    pixels = add_node("Mul", add_node("Cast", "patches", to=compute_type), 1 / 255)
    x = add_linear(pixels, weight.reshape(EMBEDDING_SIZE, -1), bias, quantize=False)
    x = add_node("Add", x, add_node("Cast", "positions", to=compute_type))
    class_token = tensors["embeddings.cls_token"][0] + tensors["embeddings.position_embeddings"][0, :1]
    x = add_node("Concat", class_token, x, axis=0)
    for layer in (f"encoder.layer.{index}" for index in range(LAYER_COUNT)):
        y, attention = add_layer_norm(x, f"{layer}.norm1"), f"{layer}.attention.attention"
        query = add_head_projection(y, f"{attention}.query", [1, 0, 2], HEAD_SIZE**-0.5)
        key = add_head_projection(y, f"{attention}.key", [1, 2, 0])
        attention_weights = add_node("Softmax", add_node("MatMul", query, key), axis=-1)
        value = add_head_projection(y, f"{attention}.value", [1, 0, 2])
        y = add_node("Transpose", add_node("MatMul", attention_weights, value), perm=[1, 0, 2])
        y = add_node("Reshape", y, builder.add_constant([patch_count + 1, EMBEDDING_SIZE], np.int64))
        y = add_scaled_linear(y, f"{layer}.attention.output.dense", f"{layer}.layer_scale1")
        x = add_node("Add", x, y)
        y = add_linear(add_layer_norm(x, f"{layer}.norm2"), *get_parameters(f"{layer}.mlp.fc1"))
        gelu_gate = add_node("Add", add_node("Erf", add_node("Div", y, 2**0.5)), 1)
        y = add_node("Mul", add_node("Mul", y, gelu_gate), 0.5)
        x = add_node("Add", x, add_scaled_linear(y, f"{layer}.mlp.fc2", f"{layer}.layer_scale2"))
    add_node("Cast", add_layer_norm(x, "layernorm"), to=TensorProto.FLOAT)
    input_shapes = {"patches": (patch_count, 14 * 14 * 3), "positions": (patch_count, EMBEDDING_SIZE)}
    return builder.serialize("dinov2-small", input_shapes | {"tokens": (patch_count + 1, EMBEDDING_SIZE)})

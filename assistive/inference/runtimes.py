"""The inference runtime interface, and its ONNX Runtime implementation."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Protocol

from assistive.types.frame import Array

type Precision = Literal["int8", "float16", "float32"]


class Runtime(Protocol):
    name: str

    def run(self, inputs: Mapping[str, Array]) -> Array:
        """Run the graph and return its only output."""

    def close(self) -> None: ...


class OnnxRuntime:
    def __init__(self, model: Path | bytes, cuda: bool = False) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # One thread leaves the other cores to depth processing and audio.
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        providers = ["CUDAExecutionProvider"] * cuda + ["CPUExecutionProvider"]
        self.session: Any = onnxruntime.InferenceSession(model, options, providers)
        self.name = "ONNX Runtime on " + self.session.get_providers()[0].removesuffix("ExecutionProvider")

    def run(self, inputs: Mapping[str, Array]) -> Array:
        return self.session.run(None, inputs)[0]

    def close(self) -> None:
        """The session holds only memory."""


def has_cuda() -> bool:
    import onnxruntime

    return "CUDAExecutionProvider" in onnxruntime.get_available_providers()

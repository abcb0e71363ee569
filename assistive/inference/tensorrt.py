"""The TensorRT back end, for version 10.16 and later.

The network is strongly typed and takes its FP16 from the graph, since version 11 has no flag for it.
"""

import logging
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from assistive.common.files import save_text
from assistive.inference.runtimes import OnnxRuntime, Precision
from assistive.inference.weights import get_cache_path, load_cached
from assistive.types.frame import Array

log = logging.getLogger(__name__)
MIN_COSINE_SIMILARITY = 0.99
"""Of each output token to its FP32 reference. FP16 rounding stays above it; a miscompiled engine does not."""


def compute_min_cosine_similarity(tokens: Array, expected_tokens: Array) -> float:
    """Return the lowest cosine similarity between matching rows, or NaN if a row is zero or not finite."""
    with np.errstate(all="ignore"):
        norms = np.linalg.norm(tokens, axis=1) * np.linalg.norm(expected_tokens, axis=1)
        return float(((tokens * expected_tokens).sum(axis=1) / norms).min())


class TensorRT:
    """Runs every CUDA call on one worker thread, because a CUDA context is bound to its thread."""

    def __init__(
        self, cache_key: str, build_graph: Callable[[Precision], bytes], test_inputs: Mapping[str, Array]
    ) -> None:
        """Load the cached engine for `cache_key`, or build one and verify it on `test_inputs`."""
        self.name = "TensorRT"
        self._build_graph, self._test_inputs = build_graph, test_inputs
        self._cuda_context: Any = None
        self._execution_context: Any = None
        self._engine: Any = None
        self._buffers: dict[str, tuple[Array, Any]] = {}
        self._executor = ThreadPoolExecutor(1, "gpu")
        try:
            self._executor.submit(self._initialise, cache_key).result()
        except BaseException:
            self.close()
            raise

    def run(self, inputs: Mapping[str, Array]) -> Array:
        return self._executor.submit(self._run_engine, inputs).result()

    def close(self) -> None:
        self._executor.submit(self._release_context).result()
        self._executor.shutdown()

    def _initialise(self, cache_key: str) -> None:
        import pycuda.driver as cuda
        import tensorrt as trt

        cuda.init()
        device = cuda.Device(0)
        self._cuda_context = device.make_context()
        self._logger = trt.Logger(trt.Logger.ERROR)
        self._runtime = trt.Runtime(self._logger)
        gpu = re.sub(r"\W+", "-", f"{device.name()} sm{'-'.join(map(str, device.compute_capability()))}")
        key = f"{cache_key}-trt{trt.__version__}-{gpu}"
        rejection_path = get_cache_path(f"{key}.rejected")
        if rejection_path.exists():
            raise RuntimeError(f"its engine failed verification earlier; delete {rejection_path} to rebuild")
        # Release 0.1.0 cached engines under this name without verifying them.
        get_cache_path(f"{key}.engine").unlink(missing_ok=True)
        load_cached(
            f"{key}-verified.engine",
            lambda: self._build_verified_engine(rejection_path),
            lambda path: self._load_engine(path.read_bytes()),
        )

    def _build_verified_engine(self, rejection_path: Path) -> bytes:
        """Return a serialised engine that matches the FP32 graph, or write `rejection_path` and raise."""
        expected_tokens = OnnxRuntime(self._build_graph("float32")).run(self._test_inputs)
        serialized_engine = self._build_engine(self._build_graph("float16"))
        self._load_engine(serialized_engine)
        similarity = compute_min_cosine_similarity(self._run_engine(self._test_inputs), expected_tokens)
        if similarity >= MIN_COSINE_SIMILARITY:  # False for NaN.
            return serialized_engine
        reason = (
            f"the engine's cosine similarity to the FP32 graph is {similarity:.4f}; "
            f"expected at least {MIN_COSINE_SIMILARITY}"
        )
        save_text(rejection_path, f"{reason}\n")
        raise RuntimeError(reason)

    def _load_engine(self, serialized_engine: bytes) -> None:
        import pycuda.driver as cuda

        self._unload_engine()
        self._engine = self._runtime.deserialize_cuda_engine(serialized_engine)
        if self._engine is None:
            raise RuntimeError("TensorRT cannot deserialise the engine")
        self._execution_context, self._stream = self._engine.create_execution_context(), cuda.Stream()
        for index in range(self._engine.num_io_tensors):
            name = self._engine.get_tensor_name(index)
            pinned = cuda.pagelocked_empty(tuple(self._engine.get_tensor_shape(name)), np.float32)
            self._buffers[name] = pinned, cuda.mem_alloc(pinned.nbytes)
            self._execution_context.set_tensor_address(name, int(self._buffers[name][1]))

    def _build_engine(self, graph: bytes) -> bytes:
        import tensorrt as trt

        log.warning("Building the TensorRT engine for this GPU. It takes a few minutes, once.")
        builder = trt.Builder(self._logger)
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, self._logger)
        if not parser.parse(graph):
            raise RuntimeError(f"TensorRT cannot read the graph: {parser.get_error(0)}")
        engine = builder.build_serialized_network(network, builder.create_builder_config())
        if engine is None:
            raise RuntimeError("TensorRT could not build the engine")
        return bytes(engine)

    def _run_engine(self, inputs: Mapping[str, Array]) -> Array:
        import pycuda.driver as cuda

        for name, values in inputs.items():
            pinned, device = self._buffers[name]
            pinned[:] = values
            cuda.memcpy_htod_async(device, pinned, self._stream)
        if not self._execution_context.execute_async_v3(stream_handle=self._stream.handle):
            raise RuntimeError("TensorRT could not run the engine")
        ((pinned, device),) = (pair for name, pair in self._buffers.items() if name not in inputs)
        cuda.memcpy_dtoh_async(pinned, device, self._stream)
        self._stream.synchronize()
        return np.array(pinned)

    def _unload_engine(self) -> None:
        for _, device in self._buffers.values():
            device.free()
        self._buffers.clear()
        self._execution_context = self._engine = self._stream = None

    def _release_context(self) -> None:
        self._unload_engine()
        self._runtime = None
        if self._cuda_context is not None:
            self._cuda_context.pop()
            self._cuda_context.detach()

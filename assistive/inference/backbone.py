"""Computes patch features from RGB images."""

import logging
import threading
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

from assistive.common.errors import NonFiniteError, UserError
from assistive.inference.runtimes import OnnxRuntime, Precision, Runtime, has_cuda
from assistive.inference.weights import fetch_weights, load_cached
from assistive.types.frame import Array
from assistive.types.settings import InferenceSettings

log = logging.getLogger(__name__)
PATCH_PX, GRID_LONG, GRID_SHORT = 14, 18, 13
"""An image is resized to 18 by 13 patches of 14 pixels, in portrait or landscape orientation."""
CACHE_KEY = f"{GRID_LONG * GRID_SHORT}-v1"
POSITIONS_SHAPE = 37, 37, 384
"""Rows, columns and channels of the position embeddings in the weights."""


class Backbone:
    """Frozen DINOv2-small on the fastest available runtime. The constructor may download the weights."""

    def __init__(self, settings: InferenceSettings) -> None:
        self._get_weights_path = cache(lambda: fetch_weights(settings.weights))
        embeddings = load_cached("positions.bin", self._build_positions, _load_positions)
        self._embeddings = {rows: _resize_positions(embeddings, rows) for rows in (GRID_LONG, GRID_SHORT)}
        self._runtime = self._create_runtime(settings.backend)
        self._lock = threading.Lock()
        self._cached: tuple[Array, Array] | None = None

    @property
    def runtime_name(self) -> str:
        """The runtime in use, such as "TensorRT" or "ONNX Runtime on CPU"."""
        return self._runtime.name

    def features(self, colour: Array) -> Array:
        """Return the (384, rows, columns) patch features of an RGB image. The last result is cached."""
        with self._lock:
            if self._cached is None or self._cached[0] is not colour:
                self._cached = colour, self.compute(colour)
            return self._cached[1]

    def compute(self, colour: Array) -> Array:
        """Like `features`, but without the cache or its lock, so that threads can run concurrently."""
        inputs, rows = self._prepare_inputs(colour)
        tokens = self._runtime.run(inputs)
        if not np.isfinite(tokens).all():
            raise NonFiniteError(f"{self._runtime.name} returned non-finite features")
        return np.ascontiguousarray(tokens[1:].T).reshape(-1, rows, GRID_LONG + GRID_SHORT - rows)

    def close(self) -> None:
        """Release the runtime's GPU resources."""
        self._runtime.close()

    def _prepare_inputs(self, colour: Array) -> tuple[dict[str, Array], int]:
        """Return the graph inputs for the RGB image `colour`, and the row count of its patch grid."""
        rows, columns = (GRID_LONG, GRID_SHORT) if len(colour) >= colour.shape[1] else (GRID_SHORT, GRID_LONG)
        size = columns * PATCH_PX, rows * PATCH_PX
        if 2 < len(colour) / size[1] < 4:  # INTER_AREA is three times faster at an integer factor.
            colour = cv2.resize(colour, (2 * size[0], 2 * size[1]))
        resized = cv2.resize(colour, size, interpolation=cv2.INTER_AREA)
        patches = resized.reshape(rows, PATCH_PX, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)
        return {"patches": patches.astype(np.float32), "positions": self._embeddings[rows]}, rows

    def _create_runtime(self, backend: str) -> Runtime:
        if backend == "tensorrt" or (backend == "auto" and find_spec("tensorrt") and find_spec("pycuda")):
            from assistive.inference.tensorrt import TensorRT

            test_inputs, _ = self._prepare_inputs(_make_test_image())
            try:
                return TensorRT(CACHE_KEY, self._build_graph, test_inputs)
            except UserError:
                raise
            except Exception as error:
                if backend == "tensorrt":
                    message = f"TensorRT does not work here ({error}). Set inference.backend to 'auto'."
                    raise UserError(message) from None
                log.warning("TensorRT does not work here (%s), so ONNX Runtime is used.", error)
        cuda = backend != "cpu" and has_cuda()
        precision: Precision = "float32" if cuda else "int8"
        build_graph = partial(self._build_graph, precision)
        return load_cached(f"{CACHE_KEY}-{precision}.onnx", build_graph, partial(OnnxRuntime, cuda=cuda))

    def _build_graph(self, precision: Precision) -> bytes:
        from assistive.inference.graph import build_backbone_graph

        return build_backbone_graph(self._get_weights_path(), precision, GRID_LONG * GRID_SHORT)

    def _build_positions(self) -> bytes:
        from assistive.inference.graph import read_position_embeddings

        return read_position_embeddings(self._get_weights_path()).tobytes()


def _load_positions(path: Path) -> Array:
    embeddings = np.fromfile(path, np.float32).reshape(POSITIONS_SHAPE)
    # After a power loss, a file can have its full length and zero-filled blocks.
    if not (np.isfinite(embeddings).all() and embeddings.any(axis=2).all()):
        raise ValueError(f"{path} has a position embedding that is all zero or not finite")
    return embeddings


def _resize_positions(embeddings: Array, rows: int) -> Array:
    size = GRID_LONG + GRID_SHORT - rows, rows
    channels = [cv2.resize(c, size, interpolation=cv2.INTER_CUBIC) for c in embeddings.transpose(2, 0, 1)]
    return np.dstack(channels).reshape(GRID_LONG * GRID_SHORT, -1)


def _make_test_image() -> Array:
    """Return a fixed RGB image with edges and gradients, for comparing runtimes."""
    blocks = np.random.default_rng(0).integers(0, 256, (6, 4, 3), np.uint8)
    size = GRID_SHORT * PATCH_PX, GRID_LONG * PATCH_PX
    edges = cv2.resize(blocks, size, interpolation=cv2.INTER_NEAREST)
    return edges // 2 + cv2.resize(blocks[::-1], size, interpolation=cv2.INTER_LINEAR) // 2

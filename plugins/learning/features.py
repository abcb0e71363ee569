"""The on-disk feature cache and the synthetic negative images, shared by teaching and training."""

import hashlib
from collections.abc import Iterator

import cv2
import numpy as np
from platformdirs import user_cache_path

from assistive import Array, Backbone


def hash_image(image: Array) -> int:
    return int.from_bytes(hashlib.sha256(image[::7, ::7].tobytes()).digest()[:8], "big")


def generate_blank_images(count: int) -> Iterator[Array]:
    """Yield featureless images, which datasets lack: a covered lens, darkness, a bare wall and floor."""
    rng = np.random.default_rng(0)
    for index in range(count):
        coarse = rng.integers(0, 255, 3) + rng.normal(0, rng.uniform(0, 40), (*rng.integers(1, 9, 2), 1))
        interpolation = cv2.INTER_CUBIC if index % 3 else cv2.INTER_NEAREST
        image: Array = cv2.resize(coarse, (182, 252), interpolation=interpolation)
        if index % 2:
            corners = rng.integers((-100, 40), (280, 330), (2, 2)).tolist()
            floor = np.array([*corners, (400, 400), (-200, 400)])
            cv2.fillPoly(image, [floor], rng.integers(0, 255, 3).tolist())
        image += rng.normal(0, rng.choice([0, 3, 25]), image.shape)
        yield image.clip(0, 255).astype(np.uint8)


def compute_cached_features(backbone: Backbone, image: Array) -> Array:
    key = hashlib.sha256(f"{backbone.runtime_name} {image.shape}".encode() + image.tobytes()).hexdigest()
    path = user_cache_path("assistive", appauthor=False) / "features" / f"{key[:32]}.npy"
    try:
        return np.load(path)
    except (OSError, ValueError, EOFError):
        features = backbone.compute(image).astype(np.float16)
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        np.save(path, features)
        return features

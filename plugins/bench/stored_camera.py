"""A camera stub that replays stored frames. Like a real camera, it runs in its own process."""

import itertools
import os
import pickle
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from assistive import Frame, Settings, Source, UserError, depth_in_metres, hookimpl

DIRECTORY_VARIABLE = "ASSISTIVE_BENCH"  # Names the directory of frames and timings.
FPS, MAX_FRAMES = 30, 150


@hookimpl
def assistive_sources() -> list[type[Source[Settings]]]:
    return [StoredCamera]


def store_frames(frames: Iterable[Frame], directory: Path) -> None:
    """Store raw frames, so that playback adds no decoding time or memory to the measurement."""
    for index, frame in enumerate(itertools.islice(frames, MAX_FRAMES)):
        raw = None if frame.depth is None else np.nan_to_num(frame.depth * 1000).clip(0, 65535).astype("u2")
        stored_frame = replace(frame, depth=raw, imu=None, presses=())
        (directory / f"{index:04}.frame").write_bytes(pickle.dumps(stored_frame))
    if index < 1:
        raise UserError("One picture cannot stand in for a camera. Give a recording or a video.")


class StoredCamera(Source[Settings]):
    """Plays stored frames in a loop, at a camera's rate."""

    name = "stored"
    live = isolated = True

    @classmethod
    def claims(cls, target: str) -> bool:
        return target == DIRECTORY_VARIABLE

    def frames(self, target: str) -> Iterator[Frame]:
        start_time = time.monotonic()
        paths = sorted(Path(os.environ[DIRECTORY_VARIABLE]).glob("*.frame"))
        for index, path in enumerate(itertools.cycle(paths)):
            time.sleep(max(0, start_time + index / FPS - time.monotonic()))
            frame: Frame = pickle.loads(path.read_bytes())
            yield replace(frame, depth=None if frame.depth is None else depth_in_metres(frame.depth, 0.001))

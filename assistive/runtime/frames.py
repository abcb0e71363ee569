"""Reads the frames of any source: directly, prefetched, or at the speed at which they were recorded."""

import time
from collections.abc import Generator
from concurrent.futures import wait
from contextlib import closing
from pathlib import Path

from assistive.common.timing import POLL_INTERVAL_S
from assistive.config.loading import load_profile
from assistive.plugin_api.profile import Profile
from assistive.runtime.engine import STILL_DURATION_S
from assistive.sources.factory import find_source, read_checked_frames
from assistive.supervision.camera import CameraSupervisor
from assistive.supervision.threads import DaemonExecutor
from assistive.types.frame import Frame

MAX_PLAYBACK_GAP_S = 3.0  # A longer gap in a recording is shortened to this.
MAX_CATCH_UP_S = 0.2  # Playback that lags further is delayed rather than sped up.


def read_frames(
    source: str | Path, profile: Profile | None = None, every_s: float = 0
) -> Generator[Frame, None, None]:
    """Yield the frames of anything that `--source` accepts. Those closer than `every_s` may be skipped."""
    profile, target = profile or load_profile(), str(source)
    source_class = find_source(target, profile)

    def read_supervised_frames() -> Generator[Frame, None, None]:
        with closing(CameraSupervisor(source_class, target, profile)) as camera:
            yield from filter(None, camera)

    if source_class.isolated:
        return read_supervised_frames()
    reader = profile.start(source_class)
    reader.every_s = every_s
    return read_checked_frames(reader, target)


def prefetch_frames(frames: Generator[Frame, None, None]) -> Generator[Frame, None, None]:
    """Decode the next frame on another thread. Decoding takes longer than the depth processing."""
    executor = DaemonExecutor("reader")
    try:
        pending = executor.submit(lambda: next(frames, None))
        while (frame := pending.result()) is not None:
            pending = executor.submit(lambda: next(frames, None))
            yield frame
    finally:
        wait([executor.submit(frames.close)], timeout=1)


def play_in_real_time(frames: Generator[Frame, None, None]) -> Generator[Frame | None, None, None]:
    """Yield each frame when it is due and None meanwhile, so that no gap or slow disk stalls the loop."""
    executor = DaemonExecutor("reader")
    previous: Frame | None = None
    try:
        while True:
            pending = executor.submit(lambda: next(frames, None))
            while not wait([pending], POLL_INTERVAL_S).done:
                yield None
            if (frame := pending.result()) is None:
                return
            if previous is None:
                due_at = time.monotonic()
            else:
                start, end = previous.time, frame.time
                gap_s = STILL_DURATION_S if start is None or end is None else max(end - start, 0)
                due_at = max(due_at + min(gap_s, MAX_PLAYBACK_GAP_S), time.monotonic() - MAX_CATCH_UP_S)
            while (remaining_s := due_at - time.monotonic()) > POLL_INTERVAL_S:
                time.sleep(POLL_INTERVAL_S)
                yield None
            time.sleep(max(0, remaining_s))
            yield (previous := frame)
    finally:
        wait([executor.submit(frames.close)], timeout=1)

"""Reads a live source through a worker, restarts it when it fails, and reports the failure as a frame."""

import ctypes
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from typing import Any

import numpy as np

from assistive.common.errors import UserError
from assistive.common.timing import HEARTBEAT_TIMEOUT_S, POLL_INTERVAL_S, WatchdogTimer
from assistive.plugin_api.base import Source
from assistive.plugin_api.profile import Profile
from assistive.supervision.supervisor import POLICIES, Supervisor
from assistive.supervision.worker import EXIT_TIMEOUT_S, Worker
from assistive.types.frame import Array, Frame

FIRST_FRAME_TIMEOUT_S = 2.0  # A missing camera is then announced within 3 s of program start.
FROZEN_TIMEOUT_S = POLICIES["isolated camera"].timeout_s  # A frozen stream is as useless as none.
MAX_FRAME_AGE_S = 0.5  # An older frame no longer shows where the wearer is.
MAX_FRAME_INTERVAL_S = 0.15  # The excess of a longer interval accumulates as lag.
MAX_LAG_S = 0.4  # About half a metre of walking. It raises the "slow" condition.
SLOW_HOLD_S = 2.0  # Keeps "slow" from toggling.
PR_SET_PDEATHSIG = 1


class CameraSupervisor(Supervisor):
    """Yields the newest frame, timed from the start, or None after `POLL_INTERVAL_S` without one."""

    def __init__(self, source: type[Source[Any]], target: str, profile: Profile) -> None:
        super().__init__(POLICIES["isolated camera" if source.isolated else "threaded camera"])
        self._source, self._target, self._profile = source, target, profile
        self._started_at = time.monotonic()
        self._frame_watchdog = WatchdogTimer()  # Unlike `watchdog`, only a valid frame resets it.
        self._time = self._lag_s = self._slow_until = self._delivered_at = 0.0
        self._last_frame: Frame | None = None
        self._worker: Worker | None = None
        self._start_worker()

    def __iter__(self) -> Iterator[Frame | None]:
        while True:
            worker = self._worker
            has_exited = worker is not None and worker.has_exited
            if worker is None:
                time.sleep(POLL_INTERVAL_S)
            if reports := worker.take_reports(POLL_INTERVAL_S) if worker else []:
                self.watchdog.reset()
                yield self._select_newest_frame(reports)
            elif worker and has_exited and worker.error is None:
                return
            else:
                self._restart_dead_camera()
                yield self._debounce_fault(Frame(fault="no_camera"), is_confirmed=self._worker is None)

    def apply_profile(self, profile: Profile) -> None:
        previous, self._profile, name = self._profile, profile, self._source.name
        has_new_settings = previous.settings.get(name) != profile.settings.get(name)
        if self._worker and (has_new_settings or previous.camera != profile.camera):
            self._worker.stop()
            self._worker = None

    def close(self) -> None:
        if self._worker is not None:
            self._worker.stop(EXIT_TIMEOUT_S)
            self._worker.wait_for_exit()

    def _start_worker(self) -> None:
        job = partial(_stream_frames, self._source, self._target, self._profile, self.backoff.failure_count)
        self._worker = Worker(self._source.name, job, self._source.isolated, max_reports=4)
        self._is_streaming = False
        self.watchdog.reset()

    def _restart_dead_camera(self) -> None:
        """Stop a worker that has failed or timed out, and start a new one after the back-off."""
        worker, now = self._worker, time.monotonic()
        if worker is None:
            if self.is_restart_due(now):
                self._start_worker()
        elif worker.error or (not worker.has_exited and self.has_timed_out(self._is_streaming)):
            if isinstance(worker.error, UserError) and self._last_frame is None:
                raise worker.error
            problem = worker.error or "it sends no new pictures"
            self.record_failure(now, f"The camera does not work, and is opened again: {problem}")
            worker.stop()
            self._worker = None

    def _select_newest_frame(self, reports: list[tuple[float, Frame]]) -> Frame | None:
        taken_at, frame = reports[-1]
        self._is_streaming = frame.fault is None
        if frame.fault:
            return self._debounce_fault(frame, is_confirmed=self._last_frame is None)
        self._frame_watchdog.reset()
        if time.monotonic() - taken_at > MAX_FRAME_AGE_S and self._last_frame is not None:
            return None
        if samples := [queued.imu for _, queued in reports if queued.imu is not None]:
            frame = replace(frame, imu=np.vstack(samples))
        if self._update_lag() and self._source.isolated:
            frame = replace(frame, conditions=(*frame.conditions, "slow"))
        return self._stamp_frame(frame, taken_at)

    def _debounce_fault(self, frame: Frame, is_confirmed: bool) -> Frame | None:
        """Return the fault `frame`, or None while an unconfirmed gap is shorter than the timeout."""
        is_confirmed |= bool(self._last_frame and self._last_frame.fault)
        timeout_s = HEARTBEAT_TIMEOUT_S if self._last_frame else FIRST_FRAME_TIMEOUT_S
        is_fault = self._frame_watchdog.read_elapsed_s() >= timeout_s or is_confirmed
        return self._stamp_frame(frame, time.monotonic()) if is_fault else None

    def _update_lag(self) -> bool:
        """Return whether frames arrive too slowly, because the camera or the engine lacks CPU time."""
        now = time.monotonic()
        gap_s, self._delivered_at = now - self._delivered_at, now
        if gap_s < HEARTBEAT_TIMEOUT_S:  # A longer gap is a separate fault.
            change_s = gap_s - MAX_FRAME_INTERVAL_S if gap_s > MAX_FRAME_INTERVAL_S else -gap_s / 2
            self._lag_s = max(0, min(MAX_LAG_S, self._lag_s + change_s))
            if self._lag_s >= MAX_LAG_S:
                self._slow_until = now + SLOW_HOLD_S
        return now < self._slow_until

    def _stamp_frame(self, frame: Frame, taken_at: float) -> Frame:
        """Give `frame` a time and an index that keep increasing across restarts."""
        previous, self._time = self._last_frame, max(self._time + 1e-3, taken_at - self._started_at)
        imu = None if frame.imu is None else frame.imu + np.eye(7)[0] * (self._time - (frame.time or 0))
        was_colour_lost = previous is not None and "doors_off" in previous.conditions
        if was_colour_lost and frame.colour is None and "doors_off" not in frame.conditions:
            # Only a colour image ends the condition; a restart or a gap between images does not.
            frame = replace(frame, conditions=(*frame.conditions, "doors_off"))
        index = previous.index + 1 if previous else 0
        self._last_frame = replace(frame, time=self._time, imu=imu, index=index, taken_at=taken_at)
        if frame.fault:
            self._delivered_at = 0.0
        return self._last_frame


def _stream_frames(
    source: type[Source[Any]],
    target: str,
    profile: Profile,
    failure_count: int,
    commands: SimpleQueue[Any],
    report: Callable[[tuple[float, Frame]], None],
) -> None:
    """Report each new frame with its time. Duplicates are dropped, so a frozen camera times out."""
    if source.isolated and sys.platform == "linux":
        # A process that hangs in the SDK cannot detect that the engine was killed.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    depth, colour, depth_at = _FrozenFrameDetector(), _FrozenFrameDetector(), 0.0
    with closing(profile.start(source)) as reader:
        reader.failure_count = failure_count
        for index, frame in enumerate(reader.frames(target)):
            if not commands.empty():
                return
            now = time.monotonic()
            depth_age_s = depth.measure_age_s(frame.depth, now)
            colour_age_s = colour.measure_age_s(frame.colour, now)
            depth_at = now if frame.depth is not None else 0.0 if frame.fault else depth_at
            if depth_at and now - depth_at > FROZEN_TIMEOUT_S:
                raise RuntimeError("its depth stream has stopped")
            if ((colour_age_s if depth_age_s is None else depth_age_s) or 0) > FROZEN_TIMEOUT_S:
                raise RuntimeError("its picture is frozen")
            # A source may pair one colour image with several depth images, including blank ones.
            is_duplicate = bool(colour_age_s if frame.depth is None else depth_age_s)
            # After a failure, it takes two different frames to show that the stream is not frozen.
            if is_duplicate or (failure_count and index == 0):
                continue
            if (colour_age_s or 0) > HEARTBEAT_TIMEOUT_S:
                frame = replace(frame, colour=None, conditions=(*frame.conditions, "doors_off"))
            report((now, frame))


class _FrozenFrameDetector:
    """Detects repeated images. Sensor noise makes consecutive images differ unless they are blank."""

    _sample, _changed_at = b"", 0.0

    def measure_age_s(self, image: Array | None, now: float) -> float | None:
        """Return the time since `image` last changed, or None if it is absent or blank."""
        if image is None:
            return None
        rows = np.ascontiguousarray(image[::8])
        if (sample := rows.tobytes()) != self._sample:
            self._sample, self._changed_at = sample, now
        pixel = rows[0, 0].tobytes()
        return None if sample == pixel * (len(sample) // len(pixel)) else now - self._changed_at

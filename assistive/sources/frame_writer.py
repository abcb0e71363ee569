"""Writes a frame directory that survives a power loss: a frame is indexed only after its files are synced."""

import itertools
import json
import logging
import os
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from queue import Queue
from typing import Any, NamedTuple

import cv2
import numpy as np

from assistive.perception.drawing import jpeg
from assistive.sources.frame_directory import INDEX_FILENAME
from assistive.types.frame import Frame

log = logging.getLogger(__name__)
MAX_PENDING_FRAMES = 20
"""Under one second of frames, which bounds what a power loss can discard."""
JPEG_QUALITY = 92
IMU_HEADER = "time_s,ax_mps2,ay_mps2,az_mps2,gx_radps,gy_radps,gz_radps\n"


class _PendingFrame(NamedTuple):
    directory: Path
    line: dict[str, Any]
    imu_csv: str
    write_future: Future[None]


class FolderWriter:
    """Writes frames in the background, with owner-only permissions, and never overwrites a file.

    A directory has one calibration. If the calibration changes, writing continues in a subdirectory.
    """

    def __init__(self, folder: Path, wait: bool = True) -> None:
        """If the write queue is full, `write` blocks, or drops the frame if `wait` is false."""
        self.directories = [folder]
        self.written_count = self.dropped_count = 0
        self.is_stopped = False
        self._blocks_when_full, self._file_indices = wait, itertools.count()
        self._calibration: dict[str, Any] | None = None
        self._pending_presses: tuple[str, ...] = ()
        self._pool = ThreadPoolExecutor(3, "images")
        self._entries: Queue[_PendingFrame | None] = Queue()
        self._queue_slots = threading.Semaphore(MAX_PENDING_FRAMES)
        self._index_thread = threading.Thread(target=self._run_index_writer, daemon=True)
        self._index_thread.start()

    def write(self, frame: Frame, labels: Mapping[str, str]) -> None:
        """Queue `frame` for writing. `labels` are added to its line in `frames.jsonl`."""
        if self.is_stopped:
            return
        presses, self._pending_presses = self._pending_presses + frame.presses, ()
        if not self._queue_slots.acquire(blocking=self._blocks_when_full):
            self.dropped_count, self._pending_presses = self.dropped_count + 1, presses
            return
        calibration = _get_calibration(frame)
        if calibration and self._calibration and calibration != self._calibration:
            self.directories.append(self.directories[0] / f"part-{len(self.directories) + 1}")
        new_calibration = calibration if calibration != self._calibration else None
        self._calibration, file_index = calibration or self._calibration, next(self._file_indices)
        line: dict[str, Any] = {
            "image": None if frame.colour is None else f"images/{file_index:06}.jpg",
            "depth": None if frame.depth is None else f"depth/{file_index:06}.png",
            **({} if frame.time is None else {"time": frame.time}),
            **labels,
        }
        state = {"fault": frame.fault, "conditions": frame.conditions, "presses": presses}
        if state := {key: value for key, value in state.items() if value}:
            line["assistive"] = state
        imu_rows = [] if frame.imu is None else frame.imu.tolist()
        imu_csv = "".join(",".join(map(repr, row)) + "\n" for row in imu_rows)
        write_future = self._pool.submit(_write_files, self.directories[-1], frame, line, new_calibration)
        self._entries.put(_PendingFrame(self.directories[-1], line, imu_csv, write_future))

    def close(self) -> None:
        """Wait until the queued frames are written, and stop the threads."""
        self._entries.put(None)
        self._index_thread.join()
        self._pool.shutdown()

    def _run_index_writer(self) -> None:
        while batch := self._get_next_batch():
            try:
                for directory, entries in itertools.groupby(batch, lambda entry: entry.directory):
                    if not self.is_stopped:
                        self._commit_entries(directory, list(entries))
            except Exception as error:
                log.warning("The recording stops here: %s.", getattr(error, "strerror", None) or error)
                self.is_stopped = True
            self._queue_slots.release(len(batch))

    def _get_next_batch(self) -> list[_PendingFrame]:
        """Return all queued entries, so that a slow disk needs fewer syncs. Block until there is one."""
        entries = [self._entries.get() for _ in range(max(1, self._entries.qsize()))]
        if None in entries:
            self._entries.put(None)
        return [entry for entry in entries if entry is not None]

    def _commit_entries(self, directory: Path, entries: list[_PendingFrame]) -> None:
        for entry in entries:
            entry.write_future.result()
        if imu_csv := "".join(entry.imu_csv for entry in entries):
            header = "" if (directory / "imu.csv").exists() else IMU_HEADER
            _write_synced(directory / "imu.csv", (header + imu_csv).encode(), os.O_APPEND)
        for subdirectory in (directory / "images", directory / "depth"):
            _sync_directory(subdirectory)
        index_text = "".join(json.dumps(entry.line) + "\n" for entry in entries)
        _write_synced(directory / INDEX_FILENAME, index_text.encode(), os.O_APPEND)
        _sync_directory(directory)
        self.written_count += len(entries)


def _get_calibration(frame: Frame) -> dict[str, Any] | None:
    if frame.intrinsics is None:
        return None
    calibration: dict[str, Any] = asdict(frame.intrinsics) | {"depth_unit_m": frame.depth_unit_m, "rotate": 0}
    if frame.colour_intrinsics is not None and frame.colour_from_depth is not None:
        from_depth = frame.colour_from_depth.tolist()
        calibration["colour"] = asdict(frame.colour_intrinsics) | {"from_depth": from_depth}
    return calibration


def _write_files(directory: Path, frame: Frame, line: dict[str, Any], calibration: object) -> None:
    directory.mkdir(mode=0o700, exist_ok=True)
    if calibration:
        _write_synced(directory / "camera.json", json.dumps(calibration, indent=1).encode())
    if frame.depth is not None:
        raw = np.rint(np.nan_to_num(frame.depth / np.float32(frame.depth_unit_m)).clip(0, 2**16 - 1))
        _write_synced(directory / line["depth"], cv2.imencode(".png", raw.astype(np.uint16))[1].tobytes())
    if frame.colour is not None:
        _write_synced(directory / line["image"], jpeg(frame.colour, JPEG_QUALITY))


def _write_synced(path: Path, data: bytes, open_flag: int = os.O_EXCL) -> None:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    flags = os.O_WRONLY | os.O_CREAT | open_flag | getattr(os, "O_BINARY", 0)
    with os.fdopen(os.open(path, flags, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _sync_directory(directory: Path) -> None:
    with suppress(FileNotFoundError, PermissionError):  # Windows cannot open a directory.
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

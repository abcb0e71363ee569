"""Writes the mix to a WAV file on the source's timeline."""

import logging
import os
import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from assistive import refuse_unless_full

from .mixer import Mixer
from .tones import SAMPLE_RATE

log = logging.getLogger(__name__)
BLOCK_SAMPLES, FRAME_BYTES = SAMPLE_RATE // 100, 4
MAX_FILE_S = 6 * 3600  # A WAV file is limited to 4 GB.
MAX_GAP_S = 600.0  # A longer timestamp jump is a clock error, and is clamped to this.


def find_unused_path(path: Path) -> Path:
    """Return `path`, with a numeric suffix if needed to avoid overwriting a file."""
    number, candidate = 1, path
    while candidate.exists():
        number += 1
        candidate = path.with_stem(f"{path.stem}-{number}")
    return candidate


def _make_header(frame_count: int) -> bytes:
    """Return a 16-bit stereo WAV header. The `wave` module cannot append to a file."""
    size, layout = frame_count * FRAME_BYTES, (1, 2, SAMPLE_RATE, SAMPLE_RATE * FRAME_BYTES, FRAME_BYTES, 16)
    return struct.pack("<4sI8sIHHIIHH4sI", b"RIFF", 36 + size, b"WAVEfmt ", 16, *layout, b"data", size)


class WavFile:
    """Covers the time from the source's first frame to the end of the last message.

    The file is valid after every write, so a restarted sound process can append to it.
    """

    def __init__(self, mixer: Mixer, path: Path, started_s: float, resumed: bool) -> None:
        self._mixer, self._path = mixer, path
        self._source_time, self._elapsed_s = started_s, 0.0
        self._stopped = False
        try:
            self._file = path.open("r+b" if resumed and path.is_file() else "wb")
            self._prior_frames = max(0, path.stat().st_size - len(_make_header(0))) // FRAME_BYTES
        except OSError as error:
            refuse_unless_full(path, error)
            self._file, self._prior_frames = Path(os.devnull).open("wb"), 0  # noqa: SIM115
            self._stop_writing(error)
        self._source_time += self._prior_frames / SAMPLE_RATE
        self._write_block(0)

    def apply_update(self, source_time: float, update: Callable[[Mixer], None]) -> None:
        self._elapsed_s += min(MAX_GAP_S, max(0, source_time - self._source_time))
        self._source_time = source_time
        end_position = round(self._elapsed_s * SAMPLE_RATE)
        while not self._stopped and (pending_count := end_position - self._mixer.position) > 0:
            self._write_block(min(pending_count, 5 * BLOCK_SAMPLES))
        if not self._stopped:
            update(self._mixer)

    def close(self) -> None:
        while self._mixer.is_busy and not self._stopped:
            self._write_block(BLOCK_SAMPLES)
        with suppress(OSError):
            self._file.close()

    def _write_block(self, count: int) -> None:
        try:
            if self._prior_frames + self._mixer.position > MAX_FILE_S * SAMPLE_RATE:
                raise OSError(0, "a WAV file holds six hours at most")
            self._file.seek(len(_make_header(0)) + (self._prior_frames + self._mixer.position) * FRAME_BYTES)
            self._file.write((self._mixer.render(count) * 32767).astype("<i2").tobytes())
            self._file.seek(0)
            self._file.write(_make_header(self._prior_frames + self._mixer.position))
            self._file.flush()
        except OSError as error:
            self._stop_writing(error)

    def _stop_writing(self, error: OSError) -> None:
        log.warning("The sound file %s stops here: %s.", self._path, error.strerror)
        self._stopped = True

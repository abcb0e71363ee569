"""Compresses a recording's images and audio for embedding in the report."""

import base64
import io
import logging
import math
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

import assistive
from assistive import Outputs, UserError

from .recorder import EVENTS_FILE, SOUND_FILE
from .walks import Walk

log = logging.getLogger(__name__)
PICTURE_PX, MAX_PICTURES, MAX_FPS = 400, 1500, 8  # These limits bound the page's size.
MAX_DURATION_S = 3600
SAMPLE_RATE = 24_000
TIME_MISMATCH = "{} is not of the walk in {}: their times do not match."


@dataclass(frozen=True)
class Replay:
    times: list[float]
    pictures: list[str]
    sound: str  # Base64 MP3. `pictures` are base64 JPEG.


@contextmanager
def open_outputs(recording: Path, profile: str) -> Iterator[tuple[Path, Path]]:
    """Yield the paths of a recording's event log and audio, generating them by a replay if absent."""
    if (recording / EVENTS_FILE).is_file():
        yield recording / EVENTS_FILE, recording / SOUND_FILE
        return
    loaded = assistive.load_profile(profile)
    channels = loaded.feedback.model_copy(update={"channels": ("sound",)})
    with tempfile.TemporaryDirectory() as directory:
        log_path = Path(directory, f"{recording.resolve().stem}.jsonl")
        audio_path = Path(directory, SOUND_FILE)
        outputs = Outputs(fast=True, events=log_path, audio=audio_path)
        print(f"Running the guide over {recording}, for what the wearer would hear.", flush=True)
        assistive.run(loaded.model_copy(update={"feedback": channels}), str(recording), outputs=outputs)
        yield log_path, audio_path


def make_replay(recording: Path, walk: Walk, sound: Path, profile: str) -> Replay | None:
    if walk.seconds > MAX_DURATION_S:
        log.warning("%s is over an hour long, so the page has no replay.", recording)
        return None
    every_s = max(1 / MAX_FPS, walk.seconds / MAX_PICTURES)
    times, pictures, last = [], [], -math.inf
    with closing(assistive.read_frames(recording, assistive.load_profile(profile), every_s)) as frames:
        for frame in frames:
            if frame.time is None:
                log.warning("%s holds stills with no times, so the page has no replay.", recording)
                return None
            if frame.time - walk.start.time > walk.seconds + 1:
                break
            if frame.time - last >= every_s:
                jpeg = assistive.jpeg(assistive.draw(frame, [], PICTURE_PX), 60)
                times.append(round((last := frame.time) - walk.start.time, 3))
                pictures.append(base64.b64encode(jpeg).decode())
    if not times or abs(times[0]) > 1:
        raise UserError(TIME_MISMATCH.format(recording, walk.path))
    return Replay(times, pictures, base64.b64encode(_encode_mp3(sound, walk.seconds)).decode())


def _encode_mp3(path: Path, seconds: float) -> bytes:
    """Encode `path` as MP3. The audio is the replay's clock, so pad it with silence to `seconds`."""
    with soundfile.SoundFile(buffer := io.BytesIO(), "w", SAMPLE_RATE, 2, format="MP3") as mp3:
        if path.is_file() and path.stat().st_size:
            source_rate = soundfile.info(path).samplerate
            resampler = soxr.ResampleStream(source_rate, SAMPLE_RATE, 2)
            for block in soundfile.blocks(path, source_rate, dtype="float32", fill_value=0):
                mp3.write(resampler.resample_chunk(block))
                seconds -= 1
            mp3.write(resampler.resample_chunk(np.zeros((0, 2), np.float32), last=True))
        for _ in range(math.ceil(seconds)):
            mp3.write(np.zeros((SAMPLE_RATE, 2), np.float32))
    return buffer.getvalue()

"""Reads a lesson's pictures and stores the trainer's answers."""

import hashlib
import os
from collections.abc import Container, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from platformdirs import user_state_path
from pydantic import BaseModel, Field, TypeAdapter, ValidationError, field_validator

from assistive import Array, Backbone, Frame, Profile, UserError, draw, jpeg, read_frames, save_text

from ..features import compute_cached_features, generate_blank_images, hash_image
from ..label_propagation import downsample_frame
from ..labels import read_folder_labels

MAX_PICTURES = 1200  # Their features take 220 MB. A longer recording is subsampled evenly.
SAMPLE_INTERVAL_S, SEGMENT_S = 0.25, 3.0
PICTURE_PX, BLANK_COUNT = 640, 6
Fraction = Annotated[float, Field(ge=0, le=1)]


class Label(BaseModel, frozen=True):
    answer: str  # A state, "present", "none" or "skip".
    boxes: tuple[tuple[Fraction, Fraction, Fraction, Fraction], ...] = Field((), max_length=20)

    @field_validator("boxes")
    @classmethod
    def _drop_empty_boxes(cls, boxes: tuple[tuple[float, ...], ...]) -> tuple[tuple[float, ...], ...]:
        return tuple(box for box in boxes if box[0] < box[2] and box[1] < box[3])


@dataclass(frozen=True, eq=False)
class Picture:
    jpeg: bytes
    key: str = ""  # A hash of the pixels, so an answer stays valid when the recording is moved.
    name: str = ""
    segment: str = ""  # Pictures of one segment are correlated, so they share a cross-validation fold.
    label: Label | None = None  # From the frame folder's labels.
    index: int = 0
    source: str = ""
    posed_frame: Frame | None = None  # Depth and pose, if the recording has poses.
    features: Array = None  # type: ignore[assignment]


def read_pictures(
    sources: Sequence[str], kind: str, profile: Profile, answered: Container[str] = ()
) -> tuple[list[Picture], list[Picture]]:
    """Return the pictures of `sources` and synthetic negatives, both with features."""
    sampled: list[Picture] = []
    labelled: list[Picture] = []
    stride = 1
    for index, (frame, picture) in enumerate(f for s in sources for f in _read_source(s, kind, profile)):
        if picture.key in answered or index % stride == 0:
            encoded = replace(picture, index=index, jpeg=jpeg(draw(frame, [], PICTURE_PX)))
            (labelled if picture.key in answered else sampled).append(encoded)
        if len(sampled) > MAX_PICTURES:
            sampled, stride = sampled[::2], 2 * stride
    sampled = sorted(sampled + labelled, key=lambda picture: picture.index)
    if not sampled:
        raise UserError(f"{sources[0]} has no colour pictures. Record the walk with them.")
    sampled = list({picture.key: picture for picture in sampled}.values())
    print(f"Looking at {len(sampled)} pictures.", flush=True)
    blanks = (Frame(colour=image) for image in generate_blank_images(BLANK_COUNT))
    negatives = [Picture(jpeg(draw(frame, [], 252))) for frame in blanks]
    with closing(Backbone(profile.inference)) as backbone, ThreadPoolExecutor(os.cpu_count()) as pool:

        def add_features(picture: Picture) -> Picture:
            colour = cv2.imdecode(np.frombuffer(picture.jpeg, np.uint8), cv2.IMREAD_COLOR)
            assert colour is not None
            features = compute_cached_features(backbone, cv2.cvtColor(colour, cv2.COLOR_BGR2RGB))
            return replace(picture, features=features)

        return list(pool.map(add_features, sampled)), list(pool.map(add_features, negatives))


def _read_source(source: str, kind: str, profile: Profile) -> Iterator[tuple[Frame, Picture]]:
    if source.lower().partition(":")[0] in ("camera", "webcam") and not Path(source).exists():
        raise UserError("Teaching needs a recording. Make one with: assistive record FOLDER")
    if not Path(source).exists():
        raise UserError(f"There is no recording '{source}'. If it is one of the words, put them in quotes.")
    labels, last_time = read_folder_labels(Path(source), kind), -np.inf
    interval_s = 0.0 if any(entry.label for entry in labels.values()) else SAMPLE_INTERVAL_S
    for frame in read_frames(source, profile, interval_s):
        entry = labels.get(frame.index)
        too_soon = frame.time is not None and 0 <= frame.time - last_time < SAMPLE_INTERVAL_S
        if frame.colour is None or (too_soon and not (entry and entry.label)):
            continue
        last_time = -np.inf if frame.time is None else frame.time
        position = frame.index if frame.time is None else frame.time // SEGMENT_S
        segment = entry.group if entry and entry.group and frame.time is None else f"{source} {position}"
        label = None
        if entry and entry.label:
            label = Label(answer=entry.label, boxes=tuple(box for _, box in entry.boxes[:20]))
        key, name = f"{hash_image(frame.colour):x}", f"{Path(source).name}, frame {frame.index}"
        posed_frame = None if frame.pose is None else downsample_frame(frame)
        yield frame, Picture(b"", key, name, segment, label, source=source, posed_frame=posed_frame)


class AnswerStore(dict[str, Label]):
    """Labels by picture key. Each is saved at once, so that a lesson can be resumed."""

    _ADAPTER = TypeAdapter(dict[str, Label])

    def __init__(self, words: str) -> None:
        name = hashlib.sha256(words.casefold().encode()).hexdigest()[:16]
        self.path = user_state_path("assistive", appauthor=False) / "lessons" / f"{name}.json"
        try:
            if self.path.exists():
                self.update(self._ADAPTER.validate_json(self.path.read_bytes()))
        except (OSError, ValidationError):
            raise UserError(f"Cannot read the earlier answers in {self.path}. Move it away.") from None

    def record(self, key: str, label: Label) -> None:
        self[key] = label
        save_text(self.path, self._ADAPTER.dump_json(dict(self)).decode(), private=True)

"""Detects the objects that a trainer has taught."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from pydantic import Field

from assistive import (
    Check,
    Cue,
    Detector,
    Finding,
    Head,
    Priority,
    Profile,
    Scene,
    Settings,
    Setup,
    UserError,
)

log = logging.getLogger(__name__)
KIND = "taught"
FILES_KEY = ("settings", KIND, "files")
MAX_WORDS_LENGTH = 60
CONFIRMATION_S = 0.4  # A head trained on a few dozen images is noisy, so a detection must persist.


def validate_words(words: str) -> str:
    words = " ".join(words.split())
    if len(words) > MAX_WORDS_LENGTH or not words.isprintable() or not any(map(str.isalnum, words)):
        raise UserError(
            f"'{words:.70}' cannot be said. Use a few words, of up to {MAX_WORDS_LENGTH} letters."
        )
    return words


class TaughtSettings(Settings):
    files: tuple[str, ...] = Field(
        (),
        max_length=50,
        description="From `assistive teach`. A relative path starts at the profile",
        json_schema_extra={"relative_to_profile": True},
    )


class TaughtDetector(Detector[TaughtSettings]):
    """What a trainer has taught, by the trainer's own words."""

    name = KIND
    settings_model = TaughtSettings
    uses_features = True

    @classmethod
    def cues_in(cls, profile: Profile) -> Sequence[Cue]:
        cue = Cue(KIND, None, KIND, Priority.TAUGHT_OBJECT, (587, 784), False, clock=True, buzz="'-'")
        names = [words for words, _ in _load_heads(profile)[0]]
        return [replace(cue, state=words, phrase=words, topic=f"{KIND} {words}") for words in names]

    @classmethod
    def checks(cls, profile: Profile) -> Sequence[Check]:
        return _load_heads(profile)[1]

    def __init__(self, settings: TaughtSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self._heads, failures = _load_heads(setup.profile)
        self.start_conditions = ("taught_missing",) if failures else ()
        for failure in failures:
            log.warning("%s %s", failure.found, failure.fix)

    def detect(self, scene: Scene) -> Iterator[Finding]:
        if scene.view not in ("covered", "too_close"):
            for words, head in self._heads:
                for region in [r for r in head.regions(scene.features) if r.score >= head.threshold][:1]:
                    finding = Finding(KIND, words, head.confidence(region), box=region.box, mask=region.mask)
                    yield replace(scene.placed(finding), patience_s=CONFIRMATION_S)


def get_taught_paths(profile: Profile) -> list[Path]:
    return profile.resolve_paths(KIND, "files")


def read_taught_words(path: Path) -> str:
    """Return the words of the taught file at `path`, or "" if it cannot be read."""
    try:
        return _load_head(path, path.stat().st_mtime_ns)[0]
    except (OSError, UserError):
        return ""


def _load_heads(profile: Profile) -> tuple[list[tuple[str, Head]], list[Check]]:
    """Return the words and head of each taught file that loads, and a failed check for each other file."""
    heads, failures = [], []
    fix = f"Restore it, or remove it from settings.taught.files in {profile.source_of(FILES_KEY)}."
    for path in get_taught_paths(profile):
        try:
            heads.append(_load_head(path, path.stat().st_mtime_ns))
        except OSError as error:
            failures.append(Check(KIND, f"Cannot read {path}: {error.strerror}.", fix))
        except UserError as error:
            failures.append(Check(KIND, str(error), fix))
    return heads, failures


@lru_cache(maxsize=50)
def _load_head(path: Path, _mtime_ns: int) -> tuple[str, Head]:
    head = Head(KIND, path)
    try:
        return validate_words(str(head.card.get("words", ""))), head
    except UserError as error:
        raise UserError(f"{path}: {error}") from None

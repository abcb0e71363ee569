"""Implements `assistive teach`: reads recordings, runs a lesson and saves the head."""

import os
import re
import shlex
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from assistive import Draft, Head, UserError, load_profile, save_bytes

from ..head_file import build_linear_head
from .detector import KIND, get_taught_paths, read_taught_words, validate_words
from .lesson import Lesson
from .pictures import AnswerStore, read_pictures


def teach_words(
    words: str, sources: Sequence[str], output: Path | None, profile_name: str, use: bool, port: int | None
) -> None:
    """Teach `words` from `sources`. If `port` is None, use the existing labels and serve no page."""
    words, profile = validate_words(words), load_profile(profile_name)
    base = Head("door") if words.lower() == "door" else None
    kind = "door" if base else KIND
    output = output or _choose_path(Path(), kind, words)
    if output.suffix.lower() != ".onnx" or not output.parent.is_dir():
        raise UserError(f"Cannot write the result to {output}. Name an .onnx file in a folder that exists.")
    if Path(words).is_dir() and len(Path(words).parts) > 1:
        raise UserError(f"{words} is a folder. Give first the words to say, and then the recordings.")
    _check_output(output, kind, words)
    answers = AnswerStore(words)
    lesson = Lesson(*read_pictures(sources, words.lower(), profile, answers), base)
    picture_keys = {picture.key for picture in lesson.pictures}
    _check_output(output, kind, words, picture_keys)
    stored = {picture: answers[picture.key] for picture in lesson.pictures if picture.key in answers}
    lesson.labels |= stored
    for picture in stored:
        lesson.propagate_label(picture)
    if lesson.labels:
        print(f"{len(lesson.labels)} have an answer already, from before or from their folder's labels.")
    lesson.fit_round()

    def save_head() -> str:
        lesson.fit_round()
        if reason := lesson.get_rejection_reason():
            raise UserError(f"Nothing was saved. {reason}")
        card = {"kind": kind, "words": words, "states": lesson.learner.states}
        keys = sorted(picture.key for picture in lesson.answered)
        metadata = {"threshold": lesson.learner.threshold, "pictures": keys, "test": lesson.format_summary()}
        _check_output(output, kind, words, picture_keys)  # It may have changed while the page was open.
        save_bytes(output, build_linear_head(lesson.layer, card | metadata, base), private=True)
        return f"Saved {output}. {_enable_in_profile(output, words, kind, profile_name, use)}"

    if port is None:
        message = save_head()
    else:
        from .page import serve_lesson

        message = serve_lesson(lesson, words, answers, save_head, port)
    print(f"{lesson.format_summary()}\n{message}")


def _read_picture_keys(path: Path, kind: str, words: str) -> set[str] | None:
    """Return the keys of the pictures that trained `path`, or None unless it is a head for `words`."""
    try:
        card = Head(kind, path).card
    except UserError:
        return None
    if str(card.get("words")).casefold() != words.casefold():
        return None
    return set(map(str, card.get("pictures") or [None]))


def _check_output(path: Path, kind: str, words: str, picture_keys: set[str] | None = None) -> None:
    """Raise UserError if `path` exists and is not a head for `words` trained within `picture_keys`."""
    if not os.path.lexists(path):
        return
    trained_keys = _read_picture_keys(path, kind, words)
    if trained_keys is None:
        raise UserError(
            f"{path} exists and is not a taught file for '{words}'. Name another file with --out."
        )
    if picture_keys is not None and not trained_keys <= picture_keys:
        raise UserError(
            f"{path} holds what other recordings taught. "
            "Give those recordings too, or name another file with --out."
        )


def _choose_path(directory: Path, kind: str, words: str) -> Path:
    """Return the first of STEM.onnx, STEM-2.onnx, ... that is unused or is a head for `words`.

    The stem omits punctuation, so different `words` can share it.
    """
    stem = re.sub(r"\W+", "-", words.lower()).strip("-")
    paths = (directory / (f"{stem}-{index}.onnx" if index > 1 else f"{stem}.onnx") for index in count(1))
    return next(p for p in paths if not os.path.lexists(p) or _read_picture_keys(p, kind, words) is not None)


def _enable_in_profile(output: Path, words: str, kind: str, name: str, use: bool) -> str:
    """If `use`, enable the head in the profile, as a copy beside it that survives the removal of `output`."""
    if not use:
        return f"To turn it on in the profile {shlex.quote(name)}, run the same command with: --use --no-page"
    draft = Draft(name)
    profile = draft.load()
    copy = _choose_path(draft.path.resolve().with_name(f"{draft.path.stem}-taught"), kind, words)
    save_bytes(copy, output.read_bytes(), private=True)
    if kind == KIND:
        folded, root = words.casefold(), copy.parent.parent
        paths = get_taught_paths(profile)
        others = [path for path in paths if path != copy and read_taught_words(path).casefold() != folded]
        files = [file.relative_to(root) if file.is_relative_to(root) else file for file in (*others, copy)]
        draft.set(f"settings.{KIND}.files", list(map(str, files)))
        for mode, mode_settings in profile.modes:
            if KIND not in mode_settings.detectors:
                draft.set(f"modes.{mode}.detectors", [*mode_settings.detectors, KIND])
    else:
        draft.set("settings.door.head", str(copy))
    draft.save()
    return f"The profile {shlex.quote(name)} uses it."

"""Formats and draws the findings for `assistive detect`."""

import json
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from assistive.common.errors import UserError
from assistive.common.output_policy import OutputPolicy
from assistive.perception.drawing import draw, jpeg
from assistive.plugin_api.profile import Profile
from assistive.plugin_api.step import Step
from assistive.runtime.engine import Engine
from assistive.runtime.frames import prefetch_frames, read_frames
from assistive.sources.factory import find_source


def format_finding_lines(
    source: str, profile: Profile, as_json: bool, image_directory: Path | None
) -> Generator[str, None, None]:
    """Yield a line per frame, and save an annotated image of it in `image_directory` if that is set."""
    policy = OutputPolicy("drawing", [source])
    if image_directory is not None:
        _check_directory(image_directory, Path(source), policy)
    frames = read_frames(source, profile)
    frames = prefetch_frames(frames) if find_source(source, profile).decodes else frames
    with closing(Engine(profile)) as engine, closing(frames):
        for frame in frames:
            if frame.fault:
                raise UserError(f"No pictures come from {source}. Check its cable.")
            step = engine.step(frame)
            if image_directory is not None:
                image = jpeg(draw(frame, step.findings), quality=90)
                policy.save_file(image_directory / f"{frame.index:06}.jpg", image)
            yield _format_json(step) if as_json else _format_text(step)


def _format_json(step: Step) -> str:
    frame, findings = step.scene.frame, [finding.as_json() for finding in step.findings]
    return json.dumps({"frame": frame.index, "time": frame.time, "findings": findings})


def _format_text(step: Step) -> str:
    frame = step.scene.frame
    empty_text = "nothing found" + ", but there is no depth to check" * (step.scene.view != "open")
    time_text = "" if frame.time is None else f" at {frame.time:.2f} s"
    return f"Frame {frame.index}{time_text}: {'; '.join(map(str, step.findings)) or empty_text}."


def _check_directory(directory: Path, source: Path, policy: OutputPolicy) -> None:
    """Refuse a directory that holds a source's or a recording's files, before any image is written."""
    if directory.resolve() == (source.resolve().parent if source.is_file() else source.resolve()):
        raise UserError(f"{directory} holds the source, whose pictures could be overwritten. Name another.")
    for path in filter(Path.is_file, directory.glob("*")):
        policy.check_path(path)

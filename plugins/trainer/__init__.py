"""Commands for the trainer: fit, rehearse, record and report, and the live view."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import assistive

SourceOption = Annotated[str, Option("--source", metavar="SOURCE", help="'camera', or a recording.")]


@assistive.hookimpl
def assistive_feedback() -> list[Any]:
    from .view import LiveView

    return [LiveView]


@assistive.hookimpl
def assistive_commands() -> list[Any]:
    return [fit, rehearse, record, report]


def fit(
    name: Annotated[str, Argument(metavar="[NAME]", help="The profile to make or change.")] = "home",
    source: SourceOption = "camera",
    answers: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Ask nothing, and take the answers from this file.")
    ] = None,
    mount_only: Annotated[bool, Option("--mount-only", help="Only check the camera's mount.")] = False,
) -> None:
    """Fit the guide to a wearer, by question and answer."""
    from .fitting import fit_wearer

    fit_wearer(name, source, answers, mount_only)


def rehearse(
    profile: assistive.ProfileName = "home",
    questions: Annotated[int, Option(metavar="N", min=0, max=100, help="The length of the quiz.")] = 10,
    lesson: Annotated[bool, Option(help="First play each cue with its meaning.")] = True,
    seed: Annotated[int | None, Option(metavar="N", help="Gives the same quiz each time.")] = None,
    audio: Annotated[
        Path | None, Option(metavar="FILE.wav", help="Write the sound here at once, and play nothing.")
    ] = None,
) -> None:
    """Teach the wearer each cue, then quiz and score."""
    from .rehearsal import rehearse_cues

    rehearse_cues(assistive.load_profile(profile), lesson, questions, seed, audio)


def record(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A new or empty folder.")],
    profile: assistive.ProfileName = "home",
    source: SourceOption = "camera",
    mode: Annotated[str, Option(metavar="M", help="The mode to start in: obstacle or door.")] = "obstacle",
    duration: Annotated[float | None, Option(metavar="SECONDS", min=0, help="Stop after this long.")] = None,
    colour: Annotated[bool, Option(help="Store the colour pictures, or depth alone.")] = True,
    view: Annotated[bool, Option("--view", help="Serve the live view too.")] = False,
    silent: Annotated[bool, Option("--silent", help="Give no warnings, for a baseline walk.")] = False,
    fast: Annotated[bool, Option("--fast", help="Copy a recording without waiting.")] = False,
) -> None:
    """Guide the wearer, and store the walk with its pictures."""
    from .recorder import record_walk

    outputs = assistive.Outputs(fast, silent=silent)
    record_walk(folder, assistive.load_profile(profile), source, mode, outputs, duration, colour, view)


def report(
    logs: Annotated[
        list[Path],
        Argument(metavar="LOG...", help="Event logs, folders of them, or recordings, oldest first."),
    ],
    out: Annotated[Path, Option("--out", "-o", metavar="FILE.html", help="The page.")] = Path("report.html"),
    route_m: Annotated[
        float | None, Option(metavar="METRES", min=1, max=100_000, help="The route's length, for the speed.")
    ] = None,
    preferred_speed: Annotated[
        float | None, Option(metavar="M/S", min=0.1, max=3, help="For PPWS, if the profile had none.")
    ] = None,
    recording: Annotated[
        Path | None, Option(metavar="SOURCE", help="A recording of the last walk, to replay in the page.")
    ] = None,
    profile: assistive.ProfileName = "home",
) -> None:
    """Turn event logs into one page, and CSV files beside it."""
    from .reporting import write_report

    for path in write_report(logs, out, route_m, preferred_speed, recording, profile):
        print(f"Wrote {path}")

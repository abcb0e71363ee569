"""Teaching by example: the trainer shows a thing, and the guide learns to announce it."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import assistive


@assistive.hookimpl
def assistive_detectors() -> list[Any]:
    from .detector import TaughtDetector

    return [TaughtDetector]


@assistive.hookimpl
def assistive_commands() -> list[Any]:
    return [teach]


def teach(
    words: Annotated[
        str, Argument(metavar="WORDS", help="What the guide will say. 'door' tunes the door detector.")
    ],
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help="Recordings, videos or photos.")],
    out: Annotated[
        Path | None, Option(metavar="FILE.onnx", help="The result. By default it is named after the words.")
    ] = None,
    profile: assistive.ProfileName = "home",
    use: Annotated[bool, Option("--use", help="Turn the result on in that profile.")] = False,
    page: Annotated[
        bool, Option(help="Ask on a local page, or learn from the labels that there are already.")
    ] = True,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 0,
) -> None:
    """Teach a new thing by example, or this building's doors."""
    from .teaching import teach_words

    teach_words(words, sources, out, profile, use, port if page else None)

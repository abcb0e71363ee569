from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import assistive
from assistive.cli.options import SOURCE_HELP, ProfileName


def detect(
    source: Annotated[str, Argument(metavar="SOURCE", help=SOURCE_HELP)],
    as_json: Annotated[bool, Option("--json", help="Print JSON lines.")] = False,
    draw: Annotated[
        Path | None, Option(metavar="DIR", help="Write each frame with its findings drawn.")
    ] = None,
    profile: ProfileName = "home",
) -> None:
    """Print what every detector finds, a line per frame."""
    from assistive.runtime.listing import format_finding_lines

    with closing(format_finding_lines(source, assistive.load_profile(profile), as_json, draw)) as lines:
        for line in lines:
            print(line, flush=True)

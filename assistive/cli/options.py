"""Options shared by several commands."""

from pathlib import Path
from typing import Annotated

from typer import Option

SOURCE_HELP = "'camera', 'webcam', a frame folder, a TUM folder, a .bag or .db3, a video, or photos."

ProfileName = Annotated[str, Option("--profile", metavar="P", help="A profile's name, or its file.")]
"""The Typer annotation of a command's `--profile` option."""
Mode = Annotated[str, Option(metavar="M", help="The mode to start in: obstacle or door.")]
Fast = Annotated[bool, Option("--fast", help="Replay without waiting and without a sound card.")]
Events = Annotated[Path | None, Option(metavar="FILE", help="Write what the wearer is told, as JSON lines.")]
Audio = Annotated[Path | None, Option(metavar="FILE.wav", help="Write what the wearer hears, in stereo.")]
Health = Annotated[
    Path | None, Option(metavar="FILE.csv", help="Write temperatures, fan, power and battery.")
]
View = Annotated[bool, Option("--view", help="Serve a page that shows what the guide sees and says.")]
Silent = Annotated[bool, Option("--silent", help="Log the warnings but give none, for a baseline walk.")]
Duration = Annotated[float | None, Option(metavar="SECONDS", min=0, help="Stop after this long.")]

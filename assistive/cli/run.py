from pathlib import Path
from typing import Annotated

from typer import Option

import assistive
from assistive.cli import options
from assistive.runtime.log_directory import create_announced_log

DEMO_WALK_PATH = Path(assistive.__file__).parent / "simulator" / "demo.toml"


def run(
    profile: options.ProfileName = "home",
    source: Annotated[str, Option("--source", metavar="SOURCE", help=options.SOURCE_HELP)] = "camera",
    mode: options.Mode = "obstacle",
    fast: options.Fast = False,
    events: options.Events = None,
    audio: options.Audio = None,
    health: options.Health = None,
    duration: options.Duration = None,
    view: options.View = False,
    silent: options.Silent = False,
) -> None:
    """Guide the wearer, from the camera or a recording."""
    loaded_profile = assistive.load_profile(profile)
    if events is None and (view or silent or source.lower() == "camera"):
        events = create_announced_log()
    outputs = assistive.Outputs(fast, events, audio, health=health, silent=silent)
    assistive.run(loaded_profile, source, mode, outputs, duration, channels=["view"] * view)


def demo(
    profile: options.ProfileName = "home",
    mode: options.Mode = "obstacle",
    fast: options.Fast = False,
    events: options.Events = None,
    audio: options.Audio = None,
    duration: options.Duration = None,
    view: options.View = False,
    silent: options.Silent = False,
) -> None:
    """Play a simulated walk. It needs no camera."""
    loaded_profile = assistive.load_profile(profile)
    if events is None and (view or silent):
        events = create_announced_log()
    outputs = assistive.Outputs(fast, events, audio, Path("assistive-demo.wav"), silent=silent)
    assistive.run(loaded_profile, str(DEMO_WALK_PATH), mode, outputs, duration, channels=["view"] * view)

"""Oriented 3D boxes for obstacles, and point cloud export."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import assistive


@assistive.hookimpl
def assistive_detectors() -> list[Any]:
    from .detector import BoxDetector

    return [BoxDetector]


@assistive.hookimpl
def assistive_commands() -> list[Any]:
    return [export]


def export(
    source: Annotated[str, Argument(metavar="SOURCE", help="A recording with depth.")],
    out: Annotated[Path, Argument(metavar="FILE", help="A .pcd, .ply or .pts file.")],
    frame: Annotated[
        int | None, Option(metavar="N", min=0, help="Only this frame. Otherwise each gets a numbered file.")
    ] = None,
    merge: Annotated[bool, Option("--merge", help="Join all frames into one cloud, by their poses.")] = False,
    profile: assistive.ProfileName = "home",
) -> None:
    """Write a frame or a recording as point clouds."""
    from .clouds import export_clouds

    print(export_clouds(source, out, frame, merge, assistive.load_profile(profile)))

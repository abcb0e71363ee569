"""Detects drops, stairs and floor without depth, and classifies surface roughness."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import assistive

DEFAULT_PLOT = Path("roughness.png")


@assistive.hookimpl
def assistive_detectors() -> list[Any]:
    from .drop_detector import GroundDetector
    from .stairs import StairsDetector
    from .surface import SurfaceDetector

    return [GroundDetector, SurfaceDetector, StairsDetector]


@assistive.hookimpl
def assistive_commands() -> list[Any]:
    return [roughness]


def roughness(
    recording: Annotated[str, Argument(metavar="RECORDING", help="A frame folder with an imu.csv.")],
    plot: Annotated[Path, Option(metavar="FILE.png", help="Where to draw the result.")] = DEFAULT_PLOT,
    profile: Annotated[str, Option(metavar="P", help="A profile's name, or its file.")] = "street",
) -> None:
    """Relate the roughness seen to the vibration felt, and suggest thresholds."""
    from .calibration import calibrate_roughness

    print(calibrate_roughness(recording, profile, plot))

"""Measures a profile on this machine, through the real processes."""

from typing import Annotated, Any

from typer import Option

import assistive


@assistive.hookimpl
def assistive_commands() -> list[Any]:
    return [bench]


def bench(
    profile: assistive.ProfileName = "home",
    source: Annotated[
        str | None,
        Option("--source", metavar="SOURCE", help="'camera', or a recording. By default, a simulated walk."),
    ] = None,
    mode: Annotated[str, Option(metavar="M", help="obstacle or door.")] = "obstacle",
    duration: Annotated[float, Option(metavar="SECONDS", min=1, max=3600, help="How long to measure.")] = 20,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure latency, frame rate, CPU and memory on this machine."""
    from .measurement import format_results, measure_profile

    print(format_results(measure_profile(profile, source, mode, duration), as_json))

"""Device hardware: motors, buttons, health monitoring and the systemd service command."""

from typing import Any

import assistive


@assistive.hookimpl
def assistive_feedback() -> list[Any]:
    from .vibration import Vibration

    return [Vibration]


@assistive.hookimpl
def assistive_inputs() -> list[Any]:
    from .buttons import Buttons
    from .health import Health
    from .keys import Keys

    return [Keys, Buttons, Health]


@assistive.hookimpl
def assistive_commands() -> list[Any]:
    return [boot]


def boot() -> None:
    """Run as the device does at power-on, with its profile and logs."""
    from .service import run_service

    raise SystemExit(run_service())

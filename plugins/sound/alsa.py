"""The sound card's ALSA playback volume and mute switch, which apply after the software mixer."""

import logging
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from assistive import Check

log = logging.getLogger(__name__)
PLAYBACK_GAIN_DB = 0
"""Unity gain, so that the software volume and its peak limit alone determine the output level."""
AMIXER_TIMEOUT_S = 2
"""amixer needs milliseconds, but a USB control request to a faulty card can block."""
OUTPUT_CONTROL_NAMES = frozenset(
    {"Master", "PCM", "Playback", "Speaker", "Headphone", "Headphones", "Headset", "Front", "Line Out"}
)
"""Other playback controls, such as Mic, Sidetone and Line, route an input into the earphones."""
SOUND_SERVER_SOCKETS = ("pulse/native", "pipewire-0")  # Relative to XDG_RUNTIME_DIR.


@dataclass(frozen=True)
class PlaybackControl:
    """An ALSA simple mixer control on the output path."""

    identifier: str
    """Name and index in amixer's syntax, such as `'Speaker',0`."""
    has_volume: bool
    has_switch: bool
    levels: tuple[str, ...]
    """The distinct channel levels: in dB, or in percent if the control has no dB scale."""
    is_muted: bool

    def format_state(self) -> str:
        return " ".join([self.identifier, *self.levels, "muted" if self.is_muted else "unmuted"])


def get_mixer_device(output_name: str) -> str | None:
    """Return the ALSA control device of the PortAudio output `output_name`, such as `hw:1`.

    Return None unless it is a direct hardware output and the session has no sound server, which would
    use the same hardware controls for its own volume.
    """
    directory = os.environ.get("XDG_RUNTIME_DIR")
    if directory and any(os.access(Path(directory, name), os.F_OK) for name in SOUND_SERVER_SOCKETS):
        return None
    match = re.search(r"\((?:plug)?(hw:\d+),\d+\)$", output_name)
    return match[1] if match else None


def set_playback_volume(output_name: str) -> None:
    """Unmute the output controls of `output_name` and set them to `PLAYBACK_GAIN_DB`. Log any failure."""
    if (mixer_device := get_mixer_device(output_name)) is None:
        return
    try:
        controls = _read_controls(mixer_device)
    except OSError as error:
        log.warning("Cannot read the ALSA controls of %s: %s", mixer_device, error)
        return
    for control in controls:
        values = []
        if control.has_volume:
            has_db_scale = all(level.endswith("dB") for level in control.levels)
            values.append(f"{PLAYBACK_GAIN_DB}dB" if has_db_scale else "100%")
        if control.has_switch:
            values.append("unmute")
        try:
            # `playback` leaves the capture half of a shared control unchanged.
            _run_amixer(mixer_device, "sset", control.identifier, "playback", *values)
        except OSError as error:
            log.warning("Cannot set the ALSA control %s of %s: %s", control.identifier, mixer_device, error)


def check_playback_volume(output_name: str) -> Iterator[Check]:
    """Report the output controls of `output_name` without changing them."""
    if (mixer_device := get_mixer_device(output_name)) is None:
        return
    try:
        controls = _read_controls(mixer_device)
    except OSError as error:
        fix = "Install the system package alsa-utils, and add the user to the group audio."
        yield Check("sound", f"Cannot read the ALSA volume of {mixer_device}: {error}", fix)
        return
    if not controls:
        yield Check("sound", f"{mixer_device} has no known ALSA playback control, so its volume is not set.")
        return
    states = "; ".join(control.format_state() for control in controls)
    report = f"ALSA volume of {mixer_device}: {states}. Opening the output sets {PLAYBACK_GAIN_DB} dB."
    if any(control.is_muted for control in controls):
        yield Check("sound", report, "Restart the guide, which unmutes it, and check again.")
    else:
        yield Check("sound", report)


def _read_controls(mixer_device: str) -> list[PlaybackControl]:
    controls = []
    for section in _run_amixer(mixer_device, "scontents").split("Simple mixer control ")[1:]:
        identifier, _, body = section.partition("\n")
        if identifier.rpartition(",")[0].strip("'") not in OUTPUT_CONTROL_NAMES:
            continue
        capabilities = set(body.partition("\n")[0].split())
        has_volume = bool(capabilities & {"pvolume", "volume"})
        has_switch = bool(capabilities & {"pswitch", "switch"})
        if not (has_volume or has_switch):
            continue
        # A channel's line lists its playback state, and then any capture state.
        playback_text = re.sub(r"Capture.*", "", body)
        levels = re.findall(r"\[(-?[\d.]+dB)\]", playback_text) or re.findall(r"\[(\d+%)\]", playback_text)
        distinct_levels, is_muted = tuple(dict.fromkeys(levels)), "[off]" in playback_text
        controls.append(PlaybackControl(identifier, has_volume, has_switch, distinct_levels, is_muted))
    return controls


def _run_amixer(mixer_device: str, *arguments: str) -> str:
    """Return the output of amixer. Raise OSError if it is missing, fails or times out."""
    try:
        result = subprocess.run(
            ["amixer", "-D", mixer_device, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=AMIXER_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"amixer timed out after {AMIXER_TIMEOUT_S} s") from None
    if result.returncode:
        raise OSError(f"amixer exited with status {result.returncode}: {' '.join(result.stderr.split())}")
    return result.stdout

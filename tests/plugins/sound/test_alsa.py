"""The card's ALSA controls, with fakes of PortAudio and amixer."""

import os
import sys
import threading
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from assistive import load_profile
from assistive_plugins.sound import alsa
from assistive_plugins.sound.feedback import Sound
from assistive_plugins.sound.mixer import Mixer
from assistive_plugins.sound.output import AudioOutput
from helpers import write_file

CONTROLS = """\
Simple mixer control 'Speaker',0
  Capabilities: pvolume pswitch pswitch-joined
  Playback channels: Front Left - Front Right
  Limits: Playback 0 - 37
  Mono:
  Front Left: Playback 17 [46%] [-20.00dB] [off]
  Front Right: Playback 17 [46%] [-20.00dB] [off]
Simple mixer control 'PCM',0
  Capabilities: pvolume pvolume-joined
  Mono: Playback 50 [50%]
Simple mixer control 'Headset',0
  Capabilities: pswitch pswitch-joined cvolume cvolume-joined cswitch cswitch-joined
  Mono: Playback [on] Capture 3 [10%] [6.00dB] [off]
Simple mixer control 'Headset',1
  Capabilities: cvolume cvolume-joined
  Mono: Capture 3 [10%] [6.00dB]
Simple mixer control 'Mic',0
  Capabilities: pvolume pvolume-joined pswitch pswitch-joined
  Mono: Playback 0 [0%] [-23.00dB] [off]
Simple mixer control 'Sidetone',0
  Capabilities: pvolume pvolume-joined pswitch pswitch-joined
  Mono: Playback 0 [0%] [-23.00dB] [off]
"""


@pytest.fixture(autouse=True)
def output_device(monkeypatch):
    """Install the fakes, and return PortAudio's description of the default output."""
    write_file("controls.txt", CONTROLS)
    write_file("calls.txt", "")
    write_file("bin/amixer", '#!/bin/sh\necho "$*" >>calls.txt\ncat controls.txt\n').chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=os.pathsep)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(Path("runtime").resolve()))
    device = {"name": "USB Audio Device: - (hw:1,0)", "index": 0, "max_output_channels": 2}
    sounddevice = MagicMock(query_devices=lambda kind=None: device if kind else [device])
    monkeypatch.setitem(sys.modules, "sounddevice", sounddevice)
    return device


def open_output():
    return AudioOutput(lambda: Mixer(1, False), None)


def collect_amixer_calls():
    """Wait for the volume threads, and return and clear the logged amixer arguments."""
    for thread in threading.enumerate():
        if thread.name == "alsa":
            thread.join()
    calls = Path("calls.txt").read_text().splitlines()
    write_file("calls.txt", "")
    return calls


def get_volume_checks():
    return [check for check in Sound.checks(load_profile()) if "ALSA" in check.found]


def test_every_open_sets_and_unmutes_only_the_output_controls(output_device):
    expected_calls = [
        "scontents",
        "sset 'Speaker',0 playback 0dB unmute",
        "sset 'PCM',0 playback 100%",
        "sset 'Headset',0 playback unmute",
    ]
    output = open_output()
    assert collect_amixer_calls() == [f"-D hw:1 {call}" for call in expected_calls]
    output_device["name"] = "USB Audio Device: - (hw:2,0)"  # Reconnected under another card number.
    output._reopen_stream()
    assert collect_amixer_calls() == [f"-D hw:2 {call}" for call in expected_calls]


@pytest.mark.parametrize("output_name", ["default", "pulse", "pipewire"])
def test_the_volume_of_a_sound_server_output_is_unchanged(output_device, output_name):
    output_device["name"] = output_name
    assert open_output().open_error is None
    assert not get_volume_checks() and not collect_amixer_calls()


@pytest.mark.parametrize("socket_name", ["pulse/native", "pipewire-0"])
def test_hardware_volume_is_unchanged_in_a_session_with_a_sound_server(socket_name):
    write_file(Path("runtime", socket_name), "")
    assert open_output().open_error is None
    assert not collect_amixer_calls()


def test_the_stream_starts_while_amixer_blocks(monkeypatch):
    released, results = threading.Event(), []
    monkeypatch.setattr(alsa, "_run_amixer", lambda *_: results.append(released.wait(10)) or "")
    open_output()._stream.start.assert_called_once()
    released.set()
    collect_amixer_calls()
    assert results == [True]


def test_doctor_reports_the_volume_and_fails_only_when_muted():
    (check,) = get_volume_checks()
    assert "'Speaker',0 -20.00dB muted; 'PCM',0 50% unmuted; 'Headset',0 unmuted." in check.found
    assert check.fix
    assert collect_amixer_calls() == ["-D hw:1 scontents"]
    write_file("controls.txt", CONTROLS.replace("[-20.00dB] [off]", "[0.00dB] [on]"))
    (check,) = get_volume_checks()
    assert "'Speaker',0 0.00dB unmuted" in check.found and not check.fix


def test_an_amixer_failure_is_reported_and_the_stream_opens(caplog):
    write_file("bin/amixer", "#!/bin/sh\necho 'Permission denied' >&2\nexit 1\n")
    assert open_output().open_error is None
    collect_amixer_calls()
    assert "Permission denied" in caplog.text
    (check,) = get_volume_checks()
    assert "Permission denied" in check.found and "alsa-utils" in check.fix

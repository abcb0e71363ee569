import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile
from babel.messages import extract, pofile
from hypothesis import given
from hypothesis import strategies as st

from assistive import Cue, Finding, Speaker, load_profile
from assistive.simulator import Box, Leg
from helpers import DEPTH_ONLY, ROOT, collect_alerts, make_walk, replay_events, write_file, write_recording
from rig import SAMPLE_RATE_HZ

OBSTACLE_CUE, DOOR_CUE = (
    Cue("obstacle", "body", "Obstacle", 50),
    Cue("door", "open", "Door open", 22, clock=True),
)
SIGN = Box(at=(-0.5, 2.6, 1.6), size=(0.7, 0.05, 0.4))


def make_speaker(**wording):
    lines = [f'wording.{key} = "{value}"' for key, value in wording.items()]
    return Speaker(load_profile(write_file("p.toml", "\n".join(["wearer.stride_m = 0.5", *lines]))))


@pytest.mark.parametrize(
    ("wording", "distance_m", "text"),
    [
        ({}, 2.1, "Obstacle, two metres, left"),
        ({"direction": "clock", "units": "Feet"}, 2.1, "Obstacle, 6 feet, eleven o'clock"),
        ({"units": "feet"}, 0.3, "Obstacle, one foot, ahead"),
        ({"units": "steps"}, 2.1, "Obstacle, 4 steps away, left"),
        ({"units": "steps"}, 30, "Obstacle, far off, left"),
        ({"style": "terse"}, 2.1, "Obstacle, left"),
        ({"style": "terse"}, 0.3, "Obstacle"),
        ({"language": "pt-BR", "units": "steps"}, 0.5, "Obstáculo, a um passo, em frente"),
        ({"language": "Portuguese", "units": "steps"}, 1.1, "Obstáculo, a 2 passos, em frente"),
        ({"language": "es", "units": "feet", "direction": "clock"}, 2.1, "Obstáculo, 6 pies, a las once"),
    ],
)
def test_wording_follows_the_profile(wording, distance_m, text):
    assert (
        make_speaker(**wording).describe(OBSTACLE_CUE, Finding("obstacle", "body", 1, distance_m, -7)) == text
    )


def test_a_door_uses_clock_directions_unless_sides_are_configured():
    door = Finding("door", "open", 1, 3, 28)
    assert make_speaker().describe(DOOR_CUE, door).endswith("one o'clock")
    assert make_speaker(direction="sides").describe(DOOR_CUE, door).endswith("right")


def test_every_text_consists_of_fixed_phrases():
    speakers = [
        make_speaker(language=code, units=units)
        for code, units in (("en", "metres"), ("pt", "steps"), ("es", "feet"))
    ]

    @given(st.sampled_from(speakers), st.floats(0, 40), st.floats(-180, 180), st.booleans())
    def check_text(speaker, distance_m, bearing_deg, urgent):
        text = speaker.describe(OBSTACLE_CUE, Finding("obstacle", "body", 1, distance_m, bearing_deg), urgent)
        assert set(text.split(", ")) <= set(speaker.fixed_phrases([OBSTACLE_CUE]))

    check_text()


@pytest.mark.parametrize("language", ["pt", "es"])
def test_every_phrase_is_translated_and_marked_as_unchecked(language):
    path = ROOT / f"assistive/locale/{language}/LC_MESSAGES/assistive.po"
    with path.open("rb") as file:
        translated = {
            message.id for message in pofile.read_po(file) if message.id and all(message.string or [""])
        }
    used = {entry[2] for name in ("assistive", "plugins") for entry in extract.extract_from_dir(ROOT / name)}
    assert translated == used
    assert "Not yet checked by a native speaker" in path.read_text()


def replay_sign_alert(extends="home", extra_toml=""):
    directory = (
        Path("walk") if Path("walk").exists() else write_recording(make_walk(SIGN, seconds=2, speed=0.6))
    )
    profile = write_file("p.toml", f'extends = "{extends}"\n{DEPTH_ONLY.read_text()}{extra_toml}')
    (alert,) = [
        e for e in replay_events(directory, "--profile", profile, "--audio", "a.wav") if e["type"] == "alert"
    ]
    return alert["text"], soundfile.read("a.wav")[0][
        round(alert["time"] * SAMPLE_RATE_HZ) : 2 * SAMPLE_RATE_HZ
    ]


def compute_power_fraction(samples, frequency_hz):
    spectrum = np.abs(np.fft.rfft(samples.sum(axis=1))) ** 2
    return (
        spectrum[np.abs(np.fft.rfftfreq(len(samples), 1 / SAMPLE_RATE_HZ) - frequency_hz) < 25].sum()
        / spectrum.sum()
    )


def test_the_systems_language_is_spoken_in_its_own_voice(monkeypatch):
    monkeypatch.setenv("LANGUAGE", "de:es_MX")
    espeak_path = subprocess.run(["which", "espeak-ng"], capture_output=True, text=True).stdout.strip()
    write_file("bin/espeak-ng", f'#!/bin/sh\necho "$@" >>{Path.cwd()}/calls\nexec {espeak_path} "$@"').chmod(
        0o755
    )
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=":")
    assert replay_sign_alert()[0] == "Altura de la cabeza, dos metros, a la izquierda"
    assert all("-v es" in call for call in Path("calls").read_text().splitlines())


def test_one_ear_and_speech_only_profiles_speak_the_side():
    text, samples = replay_sign_alert("one-ear")
    assert text.endswith("left") and np.array_equal(*samples.T)
    tone_fraction = compute_power_fraction(samples, 1320)
    text, samples = replay_sign_alert("speech-only")
    assert (
        text.endswith("left") and samples.any() and compute_power_fraction(samples, 1320) < tone_fraction / 3
    )


def test_pitch_ear_and_maximum_volume_settings_change_the_audio():
    _, samples = replay_sign_alert(
        extra_toml='settings.sound = {speech = false, pitch = 0.5, ear = "right", loudest = 0.2}'
    )
    assert not samples[:, 0].any() and 0 < samples.max() <= 0.2 * 0.7
    assert compute_power_fraction(samples[SAMPLE_RATE_HZ // 10 :], 880) > 0.1


def make_companion(aid, side, speed):
    x = {"left": -1, "right": 1}[side]
    at, size = {
        "dog": ((0.36 * x, 0.85, 0), (0.26, 0.9, 0.68)),
        "guide": ((0.38 * x, 0.75, 0), (0.46, 0.28, 1.75)),
    }[aid]
    return Box(at=at, size=size, velocity_mps=(0, speed))


@pytest.mark.parametrize(("aid", "side"), [("dog", "left"), ("guide", "right")])
def test_the_dog_or_guide_is_ignored_and_masks_no_hazard(aid, side):
    def collect_phrases(profile, *boxes, **overrides):
        walk = make_walk(
            make_companion(aid, side, 1.2), *boxes, legs=[Leg(seconds=4)], tilt_deg=22, **overrides
        )
        return [alert.text.split(",")[0] for alert, _ in collect_alerts(walk, profile=profile)]

    aid_profile = write_file(
        "p.toml", f'{DEPTH_ONLY.read_text()}wearer = {{aid = "{aid}", aid_side = "{side}"}}'
    )
    assert collect_phrases(DEPTH_ONLY) and not collect_phrases(aid_profile)
    assert collect_phrases(aid_profile, Box(at=(0, 5.5, 1.6), size=(0.7, 0.05, 0.4)))[0] == "Head height"
    assert collect_phrases(aid_profile, Box(at=(0, 5.5, 0), size=(0.3, 0.3, 0.4)))[0] == "Low obstacle"
    ledge = [
        Box(at=(0, 0, -1), size=(9, 11, 1), ground=True),
        Box(at=(0, 0, -1.3), size=(99, 99, 1), ground=True),
    ]
    assert collect_phrases(aid_profile, *ledge, floor=False)[0] == "Drop"

import hashlib
import io
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

import assistive
from assistive.simulator import Box
from assistive_plugins.sound.feedback import prerender_phrases
from assistive_plugins.sound.mixer import PEAK_AMPLITUDE, Message, Mixer
from assistive_plugins.sound.tones import SAMPLE_RATE
from assistive_plugins.sound.voices import Voice
from helpers import COMMAND, make_walk, make_wall, replay_events, run_cli, write_file, write_recording


def find_onsets(samples):
    """Return the start time of each sound burst, in seconds."""
    audible = np.flatnonzero(np.abs(samples).reshape(len(samples), -1).max(axis=1) > 0.01)
    return audible[np.diff(audible, prepend=-SAMPLE_RATE) > SAMPLE_RATE // 50] / SAMPLE_RATE


def measure_power(samples, hz):
    spectrum = np.abs(np.fft.rfft(samples, axis=0)) ** 2
    return spectrum[np.abs(np.fft.rfftfreq(len(samples), 1 / SAMPLE_RATE) - hz) < 25].sum(axis=0)


def render_beeps(distance_m=1.0, side=0.0, mono=False, tone=(780,)):
    mixer = Mixer(1, mono)
    mixer.set_beep(tone, distance_m, side)
    return np.vstack([mixer.render(480) for _ in range(300)])


def make_message(level, priority, **options):
    """Return a 1 s message with the constant amplitude `level`, which identifies it."""
    return Message(
        np.full(SAMPLE_RATE, level, np.float32), priority, **{"fresh_s": 1.5, "topic": str(level)} | options
    )


def collect_played_levels(*schedule):
    mixer, levels = Mixer(1, False), []
    for block in range(50):
        for start_time, message in schedule:
            if start_time == block:
                mixer.queue_message(message)
        levels.append(round(float(mixer.render(SAMPLE_RATE // 10)[-1, 0]) / 0.58 / PEAK_AMPLITUDE, 1))
    return [level for before, level in zip([0, *levels], levels, strict=False) if level and level != before]


def test_beeps_speed_up_as_the_hazard_nears_and_stop_when_no_longer_renewed():
    far, near = find_onsets(render_beeps(2.0)), find_onsets(render_beeps(0.7))
    assert np.diff(far).min() > 2.5 * np.diff(near).max()
    assert near[-1] < 1.5


def test_pan_gives_the_side_unless_mono():
    left, right = np.abs(render_beeps(side=-1)).max(axis=0)
    assert left > 4 * right > 0
    assert np.array_equal(*render_beeps(side=-1, mono=True).T)


def test_beeps_do_not_click():
    samples = render_beeps(tone=(1320, 1760))[:, 0]
    spectrum = np.abs(np.fft.rfft(samples)) ** 2
    assert spectrum[np.fft.rfftfreq(len(samples), 1 / SAMPLE_RATE) > 6000].sum() < 1e-8 * spectrum.sum()


def test_the_full_mix_stays_below_the_peak_amplitude():
    mixer = Mixer(1, False)
    mixer.set_beep((780,), 0.3, 1)
    mixer.queue_message(make_message(1, 1))
    mixer.play_clip(np.ones(SAMPLE_RATE, np.float32))
    assert 0.5 < np.abs(mixer.render(SAMPLE_RATE)).max() <= PEAK_AMPLITUDE


def test_higher_priority_interrupts_and_lower_priority_is_queued():
    assert collect_played_levels(
        (0, make_message(0.1, 40)), (2, make_message(0.9, 70)), (3, make_message(0.5, 50))
    ) == [0.1, 0.9, 0.5]


def test_a_stale_message_is_dropped():
    assert collect_played_levels(
        (0, make_message(0.9, 70)), (0, make_message(0.5, 50)), (0, make_message(0.1, 40))
    ) == [0.9, 0.5]


def test_an_interrupted_fault_is_restarted():
    assert collect_played_levels(
        (0, make_message(0.3, 90, restarts=True, fresh_s=10)), (2, make_message(0.9, 95))
    ) == [0.3, 0.9, 0.3]


def test_the_file_holds_speech_and_the_head_height_beep_on_the_sources_timeline():
    directory = write_recording(make_walk(Box(at=(-0.45, 5.5, 1.6), size=(0.7, 0.05, 0.4)), seconds=4))
    start_time = replay_events(directory, "--audio", "a.wav")[1]["time"]
    samples, rate = soundfile.read("a.wav")
    assert (rate, samples.shape[1]) == (SAMPLE_RATE, 2)
    starts = find_onsets(samples)
    assert starts[0] < 0.01 and starts[-1] > 4
    assert starts[starts > 1.5][0] == pytest.approx(start_time, abs=0.02)
    left, right = measure_power(samples[round(start_time * SAMPLE_RATE) : 4 * SAMPLE_RATE], 1760)
    assert left > 3 * right
    assert np.abs(samples[round(start_time * SAMPLE_RATE) :][: SAMPLE_RATE // 2]).mean() > 0.01


def test_with_no_sound_card_the_demo_writes_a_file_prints_its_path_and_overwrites_nothing():
    write_file("assistive-demo.wav", "kept")
    assert str(Path("assistive-demo-2.wav").resolve()) in run_cli("demo", "--duration", 0.3).stderr
    assert np.abs(soundfile.read("assistive-demo-2.wav")[0]).max() > 0.1
    assert Path("assistive-demo.wav").read_text() == "kept"


def test_text_is_never_an_option_or_phonemes():
    voice = Voice("espeak", 200)
    assert len(voice.synthesize("--version")) > SAMPLE_RATE // 4
    assert np.array_equal(voice.synthesize("[[hello]]"), voice.synthesize("  hello  "))


def test_the_system_voice_speaks_through_pyttsx3():
    voice = Voice("system", 200)
    assert len(voice.synthesize("Head height, left")) > SAMPLE_RATE // 2
    assert voice.get_cache_path("left").exists()


def make_mp3():
    mp3 = io.BytesIO()
    soundfile.write(mp3, np.sin(np.arange(12_000) * 2 * np.pi * 300 / 24_000) / 2, 24_000, format="MP3")
    return mp3.getvalue()


def test_gtts_uses_european_portuguese_and_ignores_cached_brazilian_phrases(monkeypatch):
    gtts, languages = pytest.importorskip("gtts"), []
    monkeypatch.setattr(gtts.gTTS, "stream", lambda self: languages.append(self.lang) or [make_mp3()])
    for language in ("pt", "es", "en"):
        Voice("gtts", 200, language).cache_phrase("Porta")
    assert languages == ["pt-PT", "es", "en"]
    for language, is_key_kept in (("pt", False), ("es", True)):
        earlier_key = hashlib.sha256(f"0{language} Porta".encode()).hexdigest()[:24]
        assert (Voice("gtts", 200, language).get_cache_path("Porta").stem == earlier_key) == is_key_kept


def test_a_phrase_is_cached_only_when_valid_and_synced(monkeypatch):
    gtts, voice, existed_at_sync = pytest.importorskip("gtts"), Voice("gtts", 200), []
    monkeypatch.setattr(os, "fsync", lambda _: existed_at_sync.append(voice.get_cache_path("Door").exists()))
    monkeypatch.setattr(gtts.gTTS, "stream", lambda _: [b"not audio"])
    with pytest.raises(soundfile.SoundFileError):
        voice.cache_phrase("Door")
    monkeypatch.setattr(gtts.gTTS, "stream", lambda _: [make_mp3()])
    voice.cache_phrase("Door")
    assert existed_at_sync[0] is False
    assert list(voice.get_cache_path("Door").parent.iterdir()) == [voice.get_cache_path("Door")]


def test_gtts_is_requested_only_ahead_of_use_and_only_for_fixed_phrases(monkeypatch):
    gtts, mp3, requested = pytest.importorskip("gtts"), make_mp3(), []
    monkeypatch.setattr(gtts.gTTS, "stream", lambda self: requested.append(self.text) or [mp3])
    assert len(Voice("gtts", 200).synthesize("Obstacle")) and not requested
    prerender_phrases(assistive.load_profile(write_file("p.toml", 'settings.sound.voice = "gtts"')))
    assert {"Obstacle", "two metres", "Camera covered"} < set(requested)
    requested.clear()
    spoken = Voice("gtts", 200).synthesize("Obstacle, two metres")
    assert measure_power(spoken, 300) > 100 * measure_power(spoken, 600)
    assert len(Voice("gtts", 200).synthesize("a private name")) and not requested


def test_the_sound_card_plays_the_beeps_while_the_file_is_written(loudspeaker):
    assert (
        "no sound card"
        not in run_cli(
            "run", "--source", write_recording(make_walk(make_wall(2.5), seconds=1.8)), "--audio", "a.wav"
        ).stderr
    )
    for samples in (loudspeaker.get_samples(), soundfile.read("a.wav")[0].mean(axis=1)):
        assert measure_power(samples, 780) > 10 * measure_power(samples, 1000)


@pytest.mark.parametrize(("stop_signal", "tone_hz"), [(signal.SIGTERM, 784), (signal.SIGKILL, 311)])
def test_engine_termination_is_audible_for_each_signal(stop_signal, tone_hz):
    source = write_file("walk.toml", "legs = [{seconds = 600}]")
    command = [*COMMAND, "run", "--source", source, "--audio", "a.wav", "--events", "e.jsonl"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        while process.poll() is None and not (
            Path("a.wav").exists() and Path("a.wav").stat().st_size > 8 * SAMPLE_RATE
        ):
            time.sleep(0.05)
        process.send_signal(stop_signal)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    after = soundfile.read("a.wav")[0][round(1.8 * SAMPLE_RATE) :, 0]
    chime = after[round(find_onsets(after)[0] * SAMPLE_RATE) :][: SAMPLE_RATE // 13]
    assert measure_power(chime, tone_hz) > 100 * measure_power(chime, 1095 - tone_hz)
    assert ("stop" in Path("e.jsonl").read_text()) == (stop_signal == signal.SIGTERM)

import json
import os
import pty
import time
from pathlib import Path

import numpy as np
import soundfile

from assistive import FolderWriter, read_frames
from assistive.simulator import Cover, Sensor, simulate
from helpers import (
    DEPTH_ONLY,
    get_error_message,
    make_walk,
    make_wall,
    parse_json_lines,
    replay_events,
    run_cli,
    write_file,
    write_recording,
)
from rig import PROFILE, SAMPLE_RATE_HZ, wait_until


def filter_events(log):
    return [
        event for event in log if event["type"] not in ("start", "stop") and event.get("cause") != "no_sound"
    ]


def test_a_live_walk_with_labels_presses_and_a_fault_replays_to_the_same_events(rig):
    rig.install_camera(imu=True)
    keyboard, terminal = pty.openpty()
    rig.start(
        command=["record", "walk", "--mode", "door", "--profile", write_file("p.toml", PROFILE)],
        stdin=terminal,
    )
    rig.event_log_path = Path("walk/events.jsonl")
    for keys, state, text in [
        ("c", "wall", "Obstacle"),
        ("m", "wall", "Obstacle mode"),
        ("nb", "unplugged", "No camera"),
        ("n", "clear", "working again"),
    ]:
        os.write(keyboard, keys.encode())
        time.sleep(0.4)
        rig.set_camera_state(state)
        wait_until(lambda text=text: text in rig.stdout_text)
    os.write(keyboard, b"q")
    assert rig.engine_process.wait(30) == 0
    live = filter_events(rig.read_events())
    assert {"alert", "mode", "mark", "fault", "recovered"} <= {event["type"] for event in live}
    assert filter_events(replay_events("walk", "--profile", "p.toml")) == live
    lines = parse_json_lines(Path("walk/frames.jsonl").read_text())
    assert {(line.get("door"), line.get("stairs")) for line in lines} == {
        (None, None),
        ("closed", None),
        ("none", "none"),
    }
    camera = json.loads(Path("walk/camera.json").read_text())
    assert abs(camera["colour"]["from_depth"][0][3] - 0.015) < 1e-6
    assert np.loadtxt("walk/imu.csv", delimiter=",", skiprows=1)[-1, 2] == -9.75
    assert not any(path.stat().st_mode & 0o077 for path in [Path("walk"), *Path("walk").rglob("*")])


def test_depth_is_stored_exactly_and_colour_only_if_enabled():
    source = write_recording(
        make_walk(make_wall(3), seconds=2, covers=[Cover(start_s=1, seconds=0.2)]), "source", rotate=90
    )
    write_file(source / "camera.json", (source / "camera.json").read_text().replace("0.001", "0.00085"))
    run_cli("record", "copy", "--source", source, "--fast", "--no-colour", "--profile", DEPTH_ONLY)
    for before, after in zip(read_frames(source), read_frames("copy"), strict=True):
        assert np.array_equal(before.depth, after.depth, equal_nan=True) and before.time == after.time
    assert not list(Path("copy").rglob("*.jpg"))


def test_nothing_is_overwritten_and_a_failed_start_leaves_nothing():
    write_file("old/notes.txt", "kept")
    assert "never overwrites" in get_error_message("record", "old", "--source", "nowhere")
    assert "nowhere" in get_error_message("record", "new", "--source", "nowhere")
    assert [path.name for path in Path("old").iterdir()] == ["notes.txt"] and not Path("new").exists()


def test_no_output_replaces_a_recording_or_the_log_of_a_real_walk():
    source = write_recording(make_walk(seconds=0.2))
    assert "belongs to the source" in get_error_message(
        "run", "--source", source, "--events", source / "frames.jsonl"
    )
    write_file("events.jsonl", real_log := '{"type": "start", "time": 0, "date": "2027-01-04T10:00:00"}\n')
    replay_events(source)
    replay_events(source)
    assert [path.read_text() for path in Path().glob("events-*")] == [real_log]


def test_the_sound_continues_in_the_same_file_after_its_process_is_killed(rig):
    rig.start(PROFILE, "--source", write_file("w.toml", "legs = [{seconds = 5}]"), "--audio", "a.wav")
    wait_until(lambda: Path("a.wav").stat().st_size > 4 * SAMPLE_RATE_HZ)
    rig.find_process("sound").kill()
    assert rig.engine_process.wait(30) == 0
    sound = np.abs(soundfile.read("a.wav")[0])
    assert (
        sound[: SAMPLE_RATE_HZ // 4].max() > 0.1
        and sound[5 * SAMPLE_RATE_HZ : 6 * SAMPLE_RATE_HZ].max() > 0.1
        and len(sound) < 8 * SAMPLE_RATE_HZ
    )


def test_a_killed_recording_lists_only_complete_frames(rig):
    rig.install_camera()
    rig.start(command=["record", "walk", "--profile", DEPTH_ONLY])
    wait_until(lambda: len(list(Path("walk").glob("depth/*"))) > 60)
    rig.engine_process.kill()
    result = run_cli("detect", "walk", "--json", "--profile", DEPTH_ONLY)
    assert (
        not result.stderr and len(result.stdout.splitlines()) >= len(list(Path("walk").glob("depth/*"))) - 20
    )


def test_a_frame_is_listed_only_once_it_is_synced_and_a_full_disk_ends_the_recording(monkeypatch):
    synced = []

    def fsync(descriptor):
        path = Path(f"/proc/self/fd/{descriptor}").readlink()
        if path.name == "000005.png":
            raise OSError(28, "No space left on device")
        if path.name == "frames.jsonl":
            assert all(Path(line["depth"]).name in synced for line in parse_json_lines(path.read_text()))
        synced.append(path.name)

    monkeypatch.setattr(os, "fsync", fsync)
    writer = FolderWriter(Path("walk"))
    for frame, _ in simulate(make_walk(seconds=0.6)):
        writer.write(frame, {})
        wait_until(lambda frame=frame: writer.is_stopped or writer.written_count > frame.index)
    writer.close()
    assert writer.is_stopped and len(list(read_frames("walk"))) == 5


def test_another_calibration_continues_in_a_new_directory():
    writer = FolderWriter(Path("walk"))
    for width in (240, 120):
        for frame, _ in simulate(make_walk(seconds=0.2, sensor=Sensor(width=width))):
            writer.write(frame, {})
    writer.close()
    assert [[frame.depth.shape[1] for frame in read_frames(f)] for f in writer.directories] == [
        [240] * 3,
        [120] * 3,
    ]


def test_a_silent_walk_is_announced_and_only_logs_its_alerts():
    source = write_recording(make_walk(make_wall(7), seconds=5))
    output = run_cli(
        "run", "--fast", "--silent", "--source", source, "--profile", DEPTH_ONLY, "--audio", "a.wav"
    ).stdout
    assert "warnings are off" in output and "Obstacle" not in output
    sound = np.abs(soundfile.read("a.wav")[0])
    assert (
        sound[SAMPLE_RATE_HZ : 2 * SAMPLE_RATE_HZ].max() > 0.1
        and not sound[3 * SAMPLE_RATE_HZ : round(4.9 * SAMPLE_RATE_HZ)].any()
    )
    (log,) = Path("home/assistive/logs").iterdir()
    assert [event["type"] for event in parse_json_lines(log.read_text())][:2] == ["start", "withheld"]

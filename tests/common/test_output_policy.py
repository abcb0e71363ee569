import json
import shutil
import stat
from pathlib import Path

import pytest

from assistive import OutputPolicy, Outputs, UserError, load_profile, new_log, run
from assistive.runtime.log_directory import get_log_directory
from helpers import (
    DEPTH_ONLY,
    get_error_message,
    make_walk,
    make_wall,
    parse_json_lines,
    run_cli,
    write_file,
    write_recording,
)

REPLAY = ("run", "--fast", "--profile", DEPTH_ONLY, "--source", "walk")
DETECT = ("detect", "walk", "--profile", DEPTH_ONLY)
COMMANDS = {
    "events": ("out.jsonl", (*REPLAY, "--events", "out.jsonl")),
    "audio": ("out.wav", (*REPLAY, "--audio", "out.wav")),
    "export": ("out.ply", ("export", "walk", "out.ply", "--frame", 0)),
    "draw": ("drawn/000001.jpg", (*DETECT, "--draw", "drawn")),
    "rehearse": ("out.wav", ("rehearse", "--audio", "out.wav", "--no-lesson", "--questions", 0)),
    "report": ("out.html", ("report", "log.jsonl", "--out", "out.html")),
}
START, MARK = '{"type": "start", "time": 0}\n', '{"type": "mark", "time": 1, "mark": "contact"}\n'


@pytest.fixture
def recording():
    write_file("log.jsonl", START)
    return write_recording(make_walk(make_wall(2), seconds=0.3))


def read_tree(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def list_renamed_files():
    return sorted(Path().rglob("*-earlier-*"))


@pytest.mark.parametrize(("name", "command"), COMMANDS.values(), ids=COMMANDS)
def test_a_foreign_file_is_renamed_and_an_earlier_output_is_replaced_silently(recording, name, command):
    write_file(name, "notes")
    message = run_cli(*command).stderr
    (renamed,) = list_renamed_files()
    assert renamed.read_text() == "notes" and str(renamed) in message
    assert Path(name).stat().st_size > len("notes")
    assert "already exists" not in run_cli(*command).stderr and list_renamed_files() == [renamed]


def test_health_logs_and_marked_logs_are_never_replaced(recording):
    index = recording / "frames.jsonl"
    entries = parse_json_lines(index.read_text())
    entries[1]["assistive"] = {"presses": ["contact"]}
    write_file(index, "\n".join(map(json.dumps, entries)))
    for _ in range(2):
        run_cli(*REPLAY, "--events", "e.jsonl", "--health", "h.csv")
    assert [path.name for path in list_renamed_files()] == ["e-earlier-1.jsonl", "h-earlier-1.csv"]
    assert '"mark": "contact"' in Path("e-earlier-1.jsonl").read_text()


def test_an_edited_output_and_one_of_another_kind_are_kept():
    path = Path("out.txt")
    OutputPolicy("first").save_file(path, b"1")
    OutputPolicy("second").save_file(path, b"2")
    path.write_bytes(b"2, edited")
    OutputPolicy("second").save_file(path, b"3")
    assert [file.read_bytes() for file in (*list_renamed_files(), path)] == [b"1", b"2, edited", b"3"]


def test_no_file_of_a_recording_is_overwritten(recording):
    run_cli("record", "copy", "--fast", "--source", recording, "--profile", DEPTH_ONLY)
    Path("link.wav").symlink_to("walk/0.png")
    before = read_tree("walk") | read_tree("copy")
    for command in (
        ("detect", "copy", "--draw", "copy/images"),
        (*DETECT, "--draw", "copy/images"),
        (*REPLAY, "--events", "walk/poses.txt"),
        (*REPLAY, "--events", "copy/events.jsonl"),
        (*REPLAY, "--audio", "copy/sound.wav"),
        (*REPLAY, "--audio", "link.wav"),
        (*REPLAY, "--health", "walk/imu.csv"),
        ("roughness", "walk", "--plot", "walk/0.png"),
    ):
        assert "would be overwritten" in get_error_message(*command)
    assert read_tree("walk") | read_tree("copy") == before


def test_a_rejected_run_modifies_no_output(recording):
    write_file("out.jsonl", "notes")
    assert "its own file" in get_error_message(*REPLAY, "--events", "out.jsonl", "--audio", "out.jsonl")
    write_file("walk/frames.jsonl", "damaged")
    assert "no readable frame" in get_error_message(*REPLAY, "--events", "out.jsonl")
    assert Path("out.jsonl").read_text() == "notes"


def test_events_can_go_to_a_pipe(recording):
    assert '"type": "stop"' in run_cli(*REPLAY, "--events", "/dev/stdout").stdout


@pytest.mark.parametrize(("directory_mode", "expected_mode"), [(0o700, 0o600), (0o750, 0o640)])
def test_outputs_get_the_permissions_of_their_recording(recording, directory_mode, expected_mode):
    recording.chmod(directory_mode)
    for name, command in (COMMANDS[key] for key in ("draw", "export", "audio")):
        run_cli(*command)
        assert stat.S_IMODE(Path(name).stat().st_mode) == expected_mode
    assert stat.S_IMODE(Path("drawn").stat().st_mode) == directory_mode


def test_an_unusable_ledger_causes_no_data_loss():
    write_file(get_log_directory().with_name("outputs.db"), "not a database" * 99)
    for content in (b"1", b"2"):
        OutputPolicy("first").save_file(Path("out.txt"), content)
    assert [path.read_bytes() for path in list_renamed_files()] == [b"1"]
    with pytest.raises(UserError, match="directory"):
        OutputPolicy("first").save_file(Path("home"), b"1")


def test_only_generated_logs_are_split(monkeypatch):
    monkeypatch.setattr("assistive.runtime.event_log.MAX_LOG_BYTES", 200)
    source = str(write_recording(make_walk(make_wall(3), seconds=2)))
    run(load_profile(DEPTH_ONLY), source, outputs=Outputs(True, new_log()))
    parts = [parse_json_lines(path.read_text()) for path in sorted(get_log_directory().iterdir())]
    assert len(parts) > 1 and all(part[0]["type"] == "start" for part in parts)
    named = get_log_directory() / "00099-2027-01-05-1200.jsonl"
    run(load_profile(DEPTH_ONLY), source, outputs=Outputs(True, named))
    assert [line for part in parts for line in part[1:]] == parse_json_lines(named.read_text())[1:]
    monkeypatch.setattr("assistive.runtime.log_directory.MAX_DIRECTORY_BYTES", 0)
    assert sorted([new_log(), named]) == sorted(get_log_directory().iterdir())


def test_clean_up_deletes_only_the_oldest_unmarked_generated_logs(monkeypatch):
    contents = {
        "00001-2027-01-01-0900.jsonl": START + MARK,
        "00001-2027-01-01-0900-health.csv": "clock",
        "00002-2027-01-02-0900.jsonl": START + MARK.upper(),
        "00003-2027-01-03-0900.jsonl": '{"type": "start", "time": 0, "silent": true, "date": "2027-01-03"}',
        "00005-2027-01-05-0900.jsonl": START,
        "2027-01-05-ana.jsonl": START,
        "1-notes.csv": "notes",
    }
    kept = [write_file(get_log_directory() / name, text) for name, text in contents.items()]
    expired = write_file(get_log_directory() / "00004-2027-01-04-0900.jsonl", START)
    shutil.copy(expired, expired.with_name("00004-2027-01-04-0900-health.csv"))
    monkeypatch.setattr("assistive.runtime.log_directory.MAX_DIRECTORY_BYTES", len(START))
    newest = new_log()
    assert newest.name.startswith("00006-") and set(get_log_directory().iterdir()) == {*kept, newest}

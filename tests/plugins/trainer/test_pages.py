import csv
import json
import re
import socket
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from browser import assert_accessible, tab_to
from helpers import DEPTH_ONLY, get_error_message, make_walk, make_wall, run_cli, write_file, write_recording
from rig import PROFILE, wait_until

UNSAFE_NAME = '=1+1;@A1 <img src=x onerror="document.title=1"></script>{{7*7}}'


@pytest.fixture
def view(rig):
    rig.install_camera()
    rig.start(f"{PROFILE}wearer.name = {json.dumps(UNSAFE_NAME)}", "--view")
    return re.search(r"http://\S+", rig.stdout_text)[0]


def test_the_live_view_shows_why_it_beeped_and_takes_marks_by_keyboard(rig, view, page):
    page.goto(view)
    rig.set_camera_state("wall")
    expect(page.locator("#things")).to_have_text("Obstacle, 1.9 m")
    expect(page.locator("#captions")).to_contain_text("metres, ahead")
    expect(page.locator("h1")).to_have_text(f"Live view: {UNSAFE_NAME}")
    for mark in ("Contact", "False alert"):
        tab_to(page, mark)
        page.keyboard.press("Enter")
        wait_until(lambda mark=mark: rig.read_events(type="mark", mark=mark.lower().replace(" ", "_")))
    assert_accessible(page)
    rig.set_camera_state("unplugged")
    expect(page.locator("#now")).to_contain_text("No camera")
    rig.engine_process.terminate()
    expect(page.locator("#now")).to_contain_text("has stopped")


def test_the_view_needs_its_token_and_a_stalled_client_does_not_block(rig, view):
    address, opener = urlsplit(view), urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert address.hostname == "127.0.0.1"
    for path, body in (("/", None), ("/state?token=%C3%A9", None), ("/mark/contact", b"")):
        with pytest.raises(urllib.error.HTTPError, match="403"):
            opener.open(f"http://{address.netloc}{path}", body, timeout=30)
    stalled_connections = [socket.create_connection((address.hostname, address.port)) for _ in range(8)]
    for connection in stalled_connections:
        connection.sendall(f"GET /state?{address.query} HTTP/1.1\r\nHost: x\r\n\r\n".encode() * 20)
    rig.set_camera_state("wall")
    wait_until(lambda: rig.read_events(type="alert"))
    state = json.load(opener.open(view.replace("/?", "/state?"), timeout=30))
    assert [row for row, cells in enumerate(state["cells"]) if cells.count("3") > 20] in (
        [18],
        [19],
        [18, 19],
    )
    assert not rig.read_events(type="mark")


def write_log(path, seconds, contacts, silent=False, extra_events=()):
    start = {
        "type": "start",
        "time": 100,
        "wearer": UNSAFE_NAME,
        "preferred_speed_mps": 1.25,
        "silent": silent,
    }
    alert = {
        "type": "withheld" if silent else "alert",
        "kind": "obstacle",
        "state": "head",
        "text": UNSAFE_NAME,
    }
    events = [
        start,
        alert | {"time": 110, "lead_s": 2.0},
        alert | {"time": 111, "lead_s": 0.6, "again": True},
    ]
    events += [{"type": "mark", "mark": "contact", "time": 100 + time} for time in contacts]
    events += [*extra_events, {"type": "stop", "time": 100 + seconds}]
    return write_file(
        path, "".join(json.dumps(event) + "\n" for event in sorted(events, key=lambda e: e["time"]))
    )


def read_csv(path="report.csv"):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def test_the_report_compares_aided_walks_with_the_baseline(page):
    faults = [
        {"type": kind, "cause": "covered", "time": t}
        for kind, t in (("fault", 120), ("fault", 140), ("recovered", 145))
    ]
    route = [
        {"type": "mark", "mark": mark, "time": t} for mark, t in (("route_start", 105), ("route_end", 155))
    ]
    write_log("logs/walk9.jsonl", 100, [12, 30, 50], silent=True)
    write_log("logs/walk10.jsonl", 90, [12, 30], extra_events=faults + route)
    run_cli("report", "logs", "--route-m", 50)
    columns = (
        "condition",
        "speed_mps",
        "ppws",
        "contacts",
        "contacts_unwarned",
        "warning_s",
        "faults",
        "no_warnings_s",
    )
    assert [" ".join(row[column] for column in columns) for row in read_csv()] == [
        "silent 0.5 40 3 3 2 0 0",
        "aided 1 80 2 1 2 1 25",
    ]
    assert (
        read_csv()[0]["wearer"]
        == read_csv("report-events.csv")[1]["text"]
        == "'" + UNSAFE_NAME.replace(";", ";'")
    )
    page.goto(Path("report.html").resolve().as_uri())
    assert page.title() == f"Mobility report: {UNSAFE_NAME}"
    expect(page.get_by_role("row", name="Contacts per walk")).to_have_text("Contacts per walk3.02.01.0 fewer")
    tab_to(page, "Every event of walk 2")
    page.keyboard.press("Enter")
    expect(page.get_by_role("cell", name=UNSAFE_NAME, exact=True).first).to_be_visible()
    assert_accessible(page)
    assert page.pdf().startswith(b"%PDF")


@pytest.mark.parametrize("recorded", [True, False])
def test_a_recording_replays_picture_and_sound_together(page, recorded):
    directory = write_recording(make_walk(make_wall(6.5), seconds=4.5), "source")
    if recorded:
        run_cli("record", directory := "walk", "--source", "source", "--fast", "--profile", DEPTH_ONLY)
    run_cli("report", directory, "--profile", DEPTH_ONLY)
    assert not Path("report.html").stat().st_mode & 0o077
    page.goto(Path("report.html").resolve().as_uri())
    first = page.locator("#picture").get_attribute("src")
    tab_to(page, "Obstacle, two metres")
    page.keyboard.press("Enter")
    expect(page.locator("#caption")).to_contain_text("Obstacle")
    assert page.locator("#picture").get_attribute("src") != first
    assert_accessible(page)


def test_accidental_marks_false_starts_and_laps_do_not_skew_the_metrics():
    def make_marks(**times):
        return [
            {"type": "mark", "mark": f"route_{end}", "time": 100 + t} for end in times for t in times[end]
        ]

    late = {"type": "alert", "kind": "drop", "time": 140, "lead_s": 0.4, "urgent": True}
    door = {"type": "alert", "kind": "door", "state": "closed", "time": 129}
    write_log(
        "1.jsonl",
        200,
        [1, 30, 130],
        extra_events=[*make_marks(start=[5, 6, 100], end=[5.2, 31, 56, 150]), late, door],
    )
    write_file("2.jsonl", '{"type": "start", "time": 0}\n{"type": "stop", "time": 1.5}')
    run_cli("report", "1.jsonl", "2.jsonl", "--route-m", 50)
    columns = ("laps", "speed_mps", "contacts", "contacts_unwarned", "warning_s")
    assert [[row[column] for column in columns] for row in read_csv()] == [
        ["2", "1", "1", "1", "1.2"],
        ["0", "", "", "0", ""],
    ]


def test_a_truncated_log_is_reported_without_a_speed_and_invalid_files_are_rejected():
    is_complete = write_log("a.jsonl", 100, [12]).read_text()
    write_file("cut.jsonl", "\N{BYTE ORDER MARK}" + is_complete.replace("\n", "\r\n\r\n")[:-12])
    assert "line 9" in run_cli("report", "cut.jsonl", "--route-m", 50).stderr
    assert (read_csv()[0]["contacts"], read_csv()[0]["speed_mps"]) == ("1", "")
    assert "no event log" in get_error_message("report", write_file("notes.txt", "hello"))
    assert "different wearers" in get_error_message(
        "report", "a.jsonl", write_file("b.jsonl", is_complete.replace("=1+1", "Bo"))
    )
    run_cli(
        "report",
        write_file("both.jsonl", is_complete[:-12] + write_log("c.jsonl", 50, [], silent=True).read_text()),
    )
    assert [row["condition"] for row in read_csv()] == ["aided", "silent"]

import json
import re
import subprocess
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from playwright.sync_api import expect

from assistive import Engine, GraphBuilder, Head, UserError, load_profile
from assistive.cli.profile import check
from assistive_plugins.learning.head_file import build_linear_head, serialize_head
from assistive_plugins.learning.teach.detector import TaughtDetector
from assistive_plugins.learning.teach.lesson import Lesson, ValidationResult
from assistive_plugins.learning.teach.pictures import AnswerStore, Label, read_pictures
from assistive_plugins.learning.teach.teaching import teach_words
from browser import assert_accessible, tab_to
from helpers import (
    COMMAND,
    get_error_message,
    make_walk,
    make_wall,
    parse_json_lines,
    replay_events,
    run_cli,
    write_file,
    write_recording,
)

WORDS = "Ana's <b>buoy</b> [[k]]"


def make_image(seed, has_object):
    """Return an image with a plain square and, if `has_object`, a striped disc; and the disc's box."""
    rng = np.random.default_rng(seed)
    colour = cv2.resize(rng.integers(90, 160, (4, 4, 3), np.uint8), (320, 240))
    x, y, u, v = rng.integers((60, 60, 0, 0), (260, 180, 260, 180)).tolist()
    cv2.rectangle(colour, (u, v), (u + 60, v + 60), rng.integers(0, 255, 3).tolist(), -1)
    for radius in range(50, 0, -10) if has_object else ():
        cv2.circle(colour, (x, y), radius, (20, 20, 230) if radius % 20 else (255, 255, 255), -1)
    return colour, [(x - 50) / 320, (y - 50) / 240, (x + 50) / 320, (y + 50) / 240]


def write_frame_folder(name, seeds, kind=None):
    Path(name).mkdir()
    lines = []
    for seed in seeds:
        colour, box = make_image(seed, seed % 2)
        cv2.imwrite(f"{name}/{seed}.png", colour)
        label = {"boxes": [{"kind": kind, "box": box}]} if seed % 2 else {kind: "none"}
        lines.append(json.dumps({"image": f"{seed}.png"} | (label if kind else {})))
    write_file(f"{name}/frames.jsonl", "\n".join(lines))
    return name


def test_object_taught_on_the_page_is_announced_with_its_words(page):
    command = [*COMMAND, "teach", WORDS, write_frame_folder("walk", range(20)), "--out", "buoy.onnx", "--use"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(next(match[0] for line in process.stdout if (match := re.search(r"http\S+", line))))
            expect(page.locator("h1")).to_have_text(f"Teach: {WORDS}")
            page.click("#save")
            expect(page.locator("#problem")).to_contain_text("Nothing was saved. It needs a box")
            for count, seed in enumerate((1, 3, 5), start=1):
                page.locator("#position").fill(str(seed))
                expect(page.locator("#name")).to_have_text(f"walk, frame {seed}")
                area, box = page.locator("#picture").bounding_box(), make_image(seed, True)[1]
                for x, y, button in ((*box[:2], page.mouse.down), (*box[2:], page.mouse.up)):
                    page.mouse.move(area["x"] + x * area["width"], area["y"] + y * area["height"])
                    button()
                page.keyboard.press("y")
                expect(page.locator("#summary")).to_contain_text(f"Answers: {count}.")
                expect(page.locator("body")).to_have_attribute("aria-busy", "false")
            for count in range(4, 16):
                page.keyboard.press("ny"[int(page.inner_text("#name").split()[-1]) % 2])
                expect(page.locator("#summary")).to_contain_text(f"Answers: {count}.")
                expect(page.locator("body")).to_have_attribute("aria-busy", "false")
            assert_accessible(page)
            tab_to(page, "Save and finish")
            page.keyboard.press("Enter")
            expect(page.locator("#saved")).to_contain_text("The profile home uses it")
            assert process.wait(30) == 0 and "Precision" in process.stdout.read()
        finally:
            process.kill()
    lines = parse_json_lines(run_cli("detect", write_frame_folder("other", range(100, 108)), "--json").stdout)
    assert [[f["state"] for f in line["findings"] if f["kind"] == "taught"] for line in lines] == [
        [],
        [WORDS],
    ] * 4
    run_cli("run", "--fast", "--source", "other/101.png", "--events", "events.jsonl")
    assert f'"text": "{WORDS}, ' in Path("events.jsonl").read_text()

    # Stored answers let the same lesson be saved again. Another lesson must not overwrite its file.
    teach_words(WORDS, ["walk"], Path("buoy.onnx"), "home", True, None)
    assert len(load_profile().settings["taught"]["files"]) == 1
    Path("buoy.onnx").rename("moved.onnx")
    Engine(load_profile()).close()
    Path("moved.onnx").rename("buoy.onnx")
    with pytest.raises(UserError, match="what other recordings taught"):
        teach_words(WORDS, ["other"], Path("buoy.onnx"), "home", False, None)


def test_lesson_without_negatives_is_rejected():
    with pytest.raises(UserError, match="add a recording without it"):
        teach_words("buoy", [write_frame_folder("walk", range(1, 12, 2), "buoy")], None, "home", False, None)
    assert not Path("buoy.onnx").exists()
    assert "needs a recording" in get_error_message("teach", "buoy", "camera")


def test_tuned_door_head_is_accepted_only_if_validation_improves():
    pictures, negatives = read_pictures([write_frame_folder("hall", range(24))], "door", load_profile())
    lesson = Lesson(pictures, negatives, shipped := Head("door"))
    lesson.labels = {picture: Label(answer="none") for picture in pictures[::2]} | {
        picture: Label(answer="closed", boxes=[make_image(seed, True)[1]])
        for seed, picture in list(enumerate(pictures))[1::2]
    }
    assert "a door half open and open" in lesson.get_rejection_reason()
    lesson.labels |= {
        picture: Label(answer=s)
        for picture, s in zip(pictures[1::2], ["open", "semi_open"] * 2, strict=False)
    }
    lesson.fit_round()
    assert (
        lesson.validation.correct_count > lesson.base_validation.correct_count
        and lesson.get_rejection_reason() is None
    )
    card = {"kind": "door", "states": shipped.states, "threshold": shipped.threshold}
    Path("ours.onnx").write_bytes(build_linear_head(lesson.layer, card, shipped))
    for picture in pictures[:4]:
        saved = Head.decode(
            Head("door", "ours.onnx").maps(picture.features.astype(np.float32)), shipped.states
        )
        assert [r.score for r in saved] == pytest.approx(
            [r.score for r in lesson.learner.detect_regions(lesson.layer, picture)], abs=1e-3
        )
    lesson.validation, lesson.base_validation = lesson.base_validation, lesson.validation
    assert "tests worse than the shipped head" in lesson.get_rejection_reason()
    lesson.validation, lesson.base_validation = (
        ValidationResult([("closed", "open"), ("open", "open")]),
        ValidationResult([("closed", "none")] * 2),
    )
    assert "more closed doors open" in lesson.get_rejection_reason()


def build_oversized_head():
    graph = GraphBuilder()
    graph.add_node("Conv", "features", np.zeros((3, 384, 1, 1)), pads=[20_000] * 4)
    return serialize_head(graph, CARD)


def build_external_data_head():
    model = onnx.load_from_string(build_linear_head(np.zeros((3, 385)), CARD, None))
    onnx.external_data_helper.convert_model_to_external_data(model, location="weights", size_threshold=0)
    onnx.save(model, "external.onnx")
    return Path("external.onnx").read_bytes()


CARD = {"kind": "taught", "words": "Lift", "states": ["present"], "threshold": 0.5}


@pytest.mark.parametrize(
    "content",
    [
        lambda: b"",
        lambda: bytes(21_000_000),
        build_oversized_head,
        build_external_data_head,
        lambda: build_linear_head(np.zeros((2, 385)), CARD, None),
        lambda: build_linear_head(np.zeros((3, 385)), CARD | {"threshold": "high"}, None),
        lambda: build_linear_head(np.zeros((3, 385)), CARD | {"words": "\x1b[2J"}, None),
        lambda: Head("door").path.read_bytes(),
    ],
)
def test_profile_check_names_an_invalid_taught_file(content):
    Path("folder").mkdir()
    profile = write_file(
        "folder/p.toml", 'modes.door.detectors = ["taught"]\nsettings.taught.files = ["x.onnx"]'
    )
    Path("folder/x.onnx").write_bytes(build_linear_head(np.zeros((3, 385)), CARD, None))
    check(str(profile))
    Path("folder/x.onnx").write_bytes(content())
    with pytest.raises(UserError, match=r"folder/x\.onnx"):
        check(str(profile))


def write_taught_profile(path, names):
    """Write a profile with the depth detectors and these taught files, of which lift.onnx always matches."""
    layer = np.zeros((3, 385))
    layer[0, -1] = 9
    detectors = '["obstacle", "ground", "taught"]'
    modes = f"modes = {{obstacle.detectors = {detectors}, door.detectors = {detectors}}}"
    profile = write_file(path, f"{modes}\nsettings.taught.files = {json.dumps(names)}")
    profile.with_name("lift.onnx").write_bytes(build_linear_head(layer, CARD, None))
    return profile


def test_missing_and_corrupt_taught_files_are_announced_and_valid_ones_load():
    profile = write_taught_profile("p.toml", ["gone.onnx", "lift.onnx", "junk.onnx"])
    write_file("junk.onnx", "junk")
    lines = replay_events(
        write_recording(make_walk(make_wall(1.8), seconds=1, speed=0)), "--profile", profile
    )
    assert {"A taught thing is missing", "Obstacle", "Lift"} <= {line["text"].split(",")[0] for line in lines}
    doctor = subprocess.run(
        [*COMMAND, "doctor", "plugins", "--profile", profile], capture_output=True, text=True, timeout=60
    )
    for output in (get_error_message("profile", "check", profile), doctor.stdout):
        assert "gone.onnx" in output and "junk.onnx" in output and "lift.onnx" not in output


def test_a_missing_tuned_door_head_disables_only_the_door_detector():
    modes = 'modes = {obstacle.detectors = ["obstacle"], door.detectors = ["door"]}'
    profile = write_file("p.toml", f'{modes}\nsettings.door.head = "gone.onnx"')
    lines = replay_events(
        write_recording(make_walk(make_wall(1.8), seconds=0.5, speed=0)), "--profile", profile
    )
    assert {"A plugin failed", "Obstacle"} <= {line["text"].split(",")[0] for line in lines}
    assert "gone.onnx" in get_error_message("profile", "check", profile)


def test_boot_fallback_profile_keeps_its_taught_files():
    write_taught_profile("base/base.toml", ["lift.onnx"])
    profile = load_profile(write_file("child/p.toml", 'extends = "../base/base.toml"'))
    fallback = load_profile(write_file("state/last-good.toml", profile.as_toml()), forgiving=True)
    assert [cue.phrase for cue in TaughtDetector.cues_in(fallback)] == ["Lift"]


def test_similar_names_get_separate_private_files():
    names = ["bus stop", "bus-stop"]
    sources = [write_frame_folder(f"walk{index}", range(12), name) for index, name in enumerate(names)]
    for index in (0, 1, 1):
        teach_words(names[index], [sources[index]], None, "home", True, None)
    assert [cue.phrase for cue in TaughtDetector.cues_in(load_profile())] == names
    for directory in (Path(), Path("home/assistive/profiles/home-taught")):
        paths = sorted(directory.glob("*.onnx"), reverse=True)
        assert [Head("taught", path).card["words"] for path in paths] == names
        assert not any(path.stat().st_mode & 0o077 for path in paths)
    AnswerStore(names[0]).record("key", Label(answer="none"))
    AnswerStore(names[1]).record("key", Label(answer="skip"))
    assert [AnswerStore(name)["key"].answer for name in names] == ["none", "skip"]


def test_unrelated_output_file_is_rejected_before_sources_are_read():
    content = build_linear_head(np.zeros((3, 385)), CARD, None)
    Path("lift.onnx").write_bytes(content)
    assert "not a taught file for 'Lift!'" in get_error_message(
        "teach", "Lift!", "absent", "--out", "lift.onnx"
    )
    assert Path("lift.onnx").read_bytes() == content

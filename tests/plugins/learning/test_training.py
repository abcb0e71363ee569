import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from assistive_plugins.learning.training.datasets import read_samples
from helpers import get_error_message, parse_json_lines, run_cli, write_file

BOX = (0.25, 0.125, 0.75, 0.875)


def write_image(path, state, seed=0):
    """Write a synthetic door: a brown leaf if closed, a black opening if open."""
    rng = np.random.default_rng(seed)
    image = Image.new("RGB", (120, 160), tuple(rng.integers(150, 255, 3).tolist()))
    if state != "none":
        ImageDraw.Draw(image).rectangle(
            (30, 20, 90, 140), {"closed": "sienna", "open": "black"}[state], "white", 4
        )
    image.save(write_file(path, ""))


def write_mask(path, colour):
    image = Image.new("RGB", (120, 160))
    ImageDraw.Draw(image).rectangle((30, 20, 89, 139), colour)
    image.save(write_file(path, ""))


def test_head_is_trained_loaded_by_a_profile_and_evaluated_on_held_out_groups():
    pytest.importorskip("torch")
    lines = []
    for index in range(18):
        state, name = ("closed", "open", "none")[index % 3], f"<b>{index}.png"
        write_image(f"set/{name}", state, index)
        line = {"image": name, "door": state, "group": "test" if index > 11 else f"g{index}"}
        if state != "none":
            write_mask(f"set/m{index}.png", "white")
            line |= {"boxes": [{"kind": "door", "state": state, "box": BOX}], "mask": f"m{index}.png"}
        lines.append(line)
    lines[-3]["door"] = "semi_open"
    write_file("set/frames.jsonl", "\n".join(map(json.dumps, lines)))
    card = run_cli("train", "door", "set", "--out", "mine.onnx", "--hold-out", "test").stdout
    assert (
        "Trained on: 4 closed, 4 none, 4 open" in card and card.strip() == Path("mine.md").read_text().strip()
    )
    write_file("p.toml", 'settings.door.head = "mine.onnx"')
    (line,) = parse_json_lines(run_cli("detect", "set/<b>12.png", "--json", "--profile", "p.toml").stdout)
    assert (line["findings"][0]["state"], line["findings"][0]["box"]) == (
        "closed",
        pytest.approx(BOX, abs=0.08),
    )
    metrics = json.loads(run_cli("evaluate", "door", "set", "--group", "test", "--profile", "p.toml").stdout)
    assert [metrics[key] for key in ("pictures", "recall", "false_rate", "mcc", "ap", "state_accuracy")] == [
        6,
        1,
        0,
        1,
        1,
        0.75,
    ]
    assert metrics["confusion"]["semi_open"]["closed"] == 1 and metrics["miou"] > 0.8
    page = Path("evaluation.html").read_text()
    assert "Labelled semi_open, said closed<br>set/&lt;b&gt;15.png" in page


def summarise_samples(directory):
    return [
        (s.label, [(state, pytest.approx(box)) for state, box in s.boxes], s.mask is not None)
        for s in read_samples(Path(directory), "door")
    ]


def test_cvat_yolo_export_is_read():
    write_file("y/obj.names", "Handle\r\nDoor half-open\r\ncabinet door\r\n")
    for name, labels in {
        "a": "1 0.5 0.5 0.5 0.75\r\n0 0.3 0.5 0.02 0.02\r\n",
        "b": "2 0.5 0.5 0.2 0.2\n",
    }.items():
        write_image(f"y/obj_train_data/{name}.JPG", "closed")
        write_file(f"y/obj_train_data/{name}.txt", labels)
    assert summarise_samples("y") == [("semi_open", [("semi_open", BOX)], False), ("none", [], False)]


def test_cvat_mask_export_is_read():
    write_file("m/labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\nclosed:128,0,0::\n")
    write_image("m/JPEGImages/a.jpg", "closed")
    write_mask("m/SegmentationClass/a.png", (128, 0, 0))
    assert summarise_samples("m") == [("closed", [("closed", BOX)], True)]


def test_deepdoors2_layout_is_read_and_a_corrupt_image_is_skipped():
    write_image("d/Door Classification/RGB/Train/Semi-open/Door1.png", "open")
    write_file("d/Door Classification/RGB/Train/Open/Door2.png", "corrupt")
    write_image("d/Door Detection/Images/Test/Door3.png", "closed")
    write_mask("d/Door Detection/Annotations/Test/Door3.png", (192, 224, 192))
    assert summarise_samples("d") == [("semi_open", [], False), ("present", [(None, BOX)], True)]


def test_a_frame_with_corrupt_depth_is_dropped():
    write_image("f/a.png", "closed")
    write_file("f/d.png", "corrupt")
    write_file("f/camera.json", '{"width": 120, "height": 160, "fx": 99, "fy": 99, "cx": 60, "cy": 80}')
    write_file(
        "f/frames.jsonl",
        '{"image": "a.png", "depth": "d.png", "door": "open"}\n{"image": "a.png", "door": "Closed"}',
    )
    assert summarise_samples("f") == [("closed", [], False)]


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ('"door": "ajar"', "cannot be 'ajar'"),
        ('"boxes": [{"kind": "door", "box": [0, 0, 90, 99]}]', "four fractions"),
        ('"door": "open", "group": "a"', "--negatives"),
    ],
)
def test_invalid_dataset_is_rejected(line, expected_message):
    pytest.importorskip("torch")
    write_image("f/a.png", "open")
    write_file("f/frames.jsonl", f'{{"image": "a.png", {line}}}')
    assert expected_message in get_error_message(
        "train", "door", "f", "--out", "h.onnx", "--hold-out", "none", allow_progress=True
    )

"""The heads are trained on int8 features, and must decide the same on FP16 and FP32 features."""

import cv2
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image

from assistive import Backbone, Head, load_profile
from assistive.inference.runtimes import OnnxRuntime

MAX_SCORE_DIFFERENCE = 0.1
"""On the heads' 0 to 1 scale. It bounds the range around a threshold in which a decision can differ."""


def add_sensor_noise(image):
    noise = np.random.default_rng(0).normal(0, 3, image.shape)
    return (cv2.GaussianBlur(image, (3, 3), 0) + noise).clip(0, 255).astype(np.uint8)


def draw_wall():
    image = np.full((504, 364, 3), (220, 215, 200), np.uint8)
    image[450:] = 130, 120, 110
    return image


def draw_door():
    image = draw_wall()
    cv2.rectangle(image, (85, 50), (280, 450), (95, 60, 35), cv2.FILLED)
    cv2.rectangle(image, (98, 63), (267, 449), (150, 100, 55), cv2.FILLED)
    cv2.rectangle(image, (98, 63), (267, 449), (40, 25, 15), 2)
    for left in (118, 192):
        for top, bottom in ((85, 230), (290, 425)):
            cv2.rectangle(image, (left, top), (left + 55, bottom), (100, 65, 35), 3)
    cv2.circle(image, (252, 260), 8, (200, 200, 200), cv2.FILLED)
    cv2.line(image, (252, 260), (222, 260), (210, 210, 210), 5)
    return image


def draw_stairs():
    image, bottom = draw_wall(), 460
    for index in range(12):
        height, left = 50 - 3 * index, 20 + 8 * index
        right, tread_height = 364 - left, height // 3
        cv2.rectangle(image, (left, bottom - height), (right, bottom), (105, 100, 95), cv2.FILLED)
        nosing = bottom - height + tread_height
        cv2.rectangle(image, (left, bottom - height), (right, nosing), (185, 180, 170), cv2.FILLED)
        cv2.line(image, (left, nosing), (right, nosing), (55, 50, 50), 2)
        bottom -= height
    for start, end in (((8, 340), (100, 10)), ((356, 340), (264, 10))):
        cv2.line(image, start, end, (60, 50, 45), 6)
    return image


def get_decisions(head, features):
    """Return the most likely state and the score of each region above the head's threshold."""
    regions = [region for region in head.regions(features) if region.score >= head.threshold]
    states = [max(region.states, key=region.states.get, default="present") for region in regions]
    return states, [region.score for region in regions]


def test_heads_make_the_same_decisions_at_every_precision():
    portrait = np.asarray(Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)))
    empty_wall = add_sensor_noise(draw_wall())
    cases = [
        (Head("door"), add_sensor_noise(draw_door()), ["closed"]),
        (Head("stairs"), add_sensor_noise(draw_stairs()), ["up"]),
        (Head("person"), portrait, ["present"]),
        *((Head(kind), empty_wall, []) for kind in ("door", "stairs", "person")),
    ]
    backbone, scores = Backbone(load_profile().inference), {}
    backbone.close()
    for precision in ("int8", "float16", "float32"):
        backbone._runtime, scores[precision] = OnnxRuntime(backbone._build_graph(precision)), []
        for head, image, expected_states in cases:
            states, region_scores = get_decisions(head, backbone.compute(image))
            assert states == expected_states, (precision, head.path.name)
            scores[precision] += region_scores
    assert scores["int8"] == pytest.approx(scores["float16"], abs=MAX_SCORE_DIFFERENCE)
    assert scores["float32"] == pytest.approx(scores["float16"], abs=MAX_SCORE_DIFFERENCE)

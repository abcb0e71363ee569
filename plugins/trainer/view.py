"""The live view. It stores only the latest step, and serializes it only on a browser's request."""

import base64
import math
import threading
from collections import deque
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np
from pydantic import Field

from assistive import Alert, Cuboid, Feedback, Finding, Scene, Settings, Setup, Step, draw, jpeg, picture_box

from .display_names import BLINDING_CAUSES, MARK_NAMES, get_display_name

PICTURE_PX = 640
CELL_M, HALF_WIDTH_M, RANGE_M = 0.1, 2.0, 5.0
FLOOR_TOLERANCE_M = 0.13  # Heights within the floor's noise are drawn as floor.
NEAR_PLANE_M = 0.1  # A nearer corner has no stable projection.


class ViewSettings(Settings):
    host: str = Field(
        "127.0.0.1", description="0.0.0.0 lets others on the network in, unencrypted, with the token"
    )
    port: int = Field(0, ge=0, le=65535, description="0 picks a free one")


class LiveView(Feedback[ViewSettings]):
    """A page with the picture, a map and captions, for the trainer. `--view` turns it on."""

    name = "view"
    settings_model = ViewSettings
    for_trainer = True
    patience_s = 10.0

    def __init__(self, settings: ViewSettings, setup: Setup) -> None:
        from assistive import PageServer

        super().__init__(settings, setup)
        self._step: Step | None = None
        self._cache: tuple[Step | None, dict[str, Any]] = None, {}
        self._lock = threading.Lock()
        self._captions: deque[dict[str, Any]] = deque(maxlen=60)
        self._faults: dict[str, str] = {}
        self._marks: SimpleQueue[str] = SimpleQueue()
        self._start_time: float | None = None
        self._last_id = 0
        self._server = PageServer(Path(__file__).with_name("web") / "view.html")
        self._server.app.get("/state")(self._get_state)
        self._server.app.post(f"/mark/<any({','.join(MARK_NAMES)}):mark>")(self._post_mark)
        address = self._server.start(settings.host, settings.port, "Change settings.view.")
        print(f"The live view is at {address}", flush=True)

    def announce(self, alert: Alert) -> None:
        self._start_time = alert.time if self._start_time is None else self._start_time
        if text := MARK_NAMES[alert.cue.state or ""] if alert.type == "mark" else alert.text:
            self._last_id += 1
            elapsed_s = alert.time - self._start_time
            self._captions.append({"id": self._last_id, "time": elapsed_s, "type": alert.type, "text": text})
        if alert.type == "fault":
            # A blinding fault that ends during another has no recovery alert, so only the latest is kept.
            superseded = BLINDING_CAUSES if alert.cause in BLINDING_CAUSES else []
            others = {cause: text for cause, text in self._faults.items() if cause not in superseded}
            self._faults = others | {alert.cause or "": alert.text}
        elif alert.type == "recovered":
            # One recovery alert clears every blinding fault.
            ended = [alert.cause] + [cause for cause in BLINDING_CAUSES if alert.cause in BLINDING_CAUSES]
            self._faults = {cause: text for cause, text in self._faults.items() if cause not in ended}

    def observe(self, step: Step) -> None:
        self._step = step

    def poll(self) -> list[str]:
        return [self._marks.get() for _ in range(self._marks.qsize())]

    def close(self) -> None:
        self._server.close()

    def _post_mark(self, mark: str) -> tuple[str, int]:
        self._marks.put(mark)
        return "", 204

    def _get_state(self) -> dict[str, Any]:
        with self._lock:
            if (step := self._step) is not None and step is not self._cache[0]:
                self._cache = step, _serialize_step(step, self._start_time or 0)
        messages = {"captions": list(self._captions), "faults": list(self._faults.values())}
        return self._cache[1] | messages | {"silent": self.setup.outputs.silent}


def _serialize_step(step: Step, start_time: float) -> dict[str, Any]:
    scene, wearer = step.scene, step.profile.wearer
    picture = base64.b64encode(jpeg(draw(scene.frame, [], PICTURE_PX), 75)).decode()
    warned = step.warning.finding if step.warning else None
    return {
        "time": step.time - start_time,
        "wearer": wearer.name,
        "mode": step.mode,
        "sees": scene.view == "open",
        "mount": [scene.floor.height_m, scene.floor.pitch_deg] if scene.floor.seen else None,
        "picture": f"data:image/jpeg;base64,{picture}",
        "width_m": wearer.width_m,
        "warn_m": step.profile.alerts.distance_m,
        "cells": _rasterize_map(scene),
        "findings": [_serialize_finding(scene, f, _is_same_finding(f, warned)) for f in step.findings],
    }


def _is_same_finding(finding: Finding, other: Finding | None) -> bool:
    """Compare by value and ignore `details`: `Step.findings` holds copies with other detectors' details."""
    return other is not None and replace(finding, details={}) == replace(other, details={})


def _serialize_finding(scene: Scene, finding: Finding, warned: bool) -> dict[str, Any]:
    distance_m, bearing = finding.distance_m, math.radians(finding.bearing_deg or 0)
    box = finding.details.get("box_3d")
    return {
        "name": get_display_name(finding.kind, finding.state),
        "distance_m": distance_m,
        "at": None if distance_m is None else [distance_m * trig(bearing) for trig in (math.sin, math.cos)],
        "box": picture_box(scene.frame, finding),
        "edges": _project_edges(scene, finding),
        "footprint": Cuboid.from_json(box).corners[:2, [0, 2, 6, 4]].T.tolist() if box else None,
        "remembered": finding.box is None and finding.span_m is not None,
        "warned": warned,
    }


def _project_edges(scene: Scene, finding: Finding) -> list[list[float]]:
    """Return the end points of each edge of the finding's 3D box, in normalized image coordinates."""
    if "box_3d" not in finding.details or scene.frame.intrinsics is None:
        return []
    frame = scene.frame
    if frame.colour is None:
        frame = replace(frame, colour_intrinsics=None, colour_from_depth=None)
    corners = scene.transform_to_camera(Cuboid.from_json(finding.details["box_3d"]).corners)
    pixels = frame.in_colour(corners).T.round(3).tolist()
    return [
        pixels[a] + pixels[b] for a, b in Cuboid.EDGES if min(corners[2, a], corners[2, b]) > NEAR_PLANE_M
    ]


def _rasterize_map(scene: Scene) -> list[str]:
    """Return the map's rows, nearest first. Cells are 0 unknown, 1 floor, 2 lower ground, 3 obstacle."""
    cells = np.zeros((round(RANGE_M / CELL_M), round(2 * HALF_WIDTH_M / CELL_M)), np.uint8)
    if scene.view == "open" and (points := scene.points) is not None:
        right, ahead, up = points.right.ravel(), points.ahead.ravel(), points.up.ravel()
        near = (np.abs(right) < HALF_WIDTH_M) & (ahead > 0) & (ahead < RANGE_M)
        near &= up < scene.wearer.height_m + 0.15
        right, ahead, up = right[near], ahead[near], up[near]
        index = (ahead / CELL_M).astype(int) * cells.shape[1] + ((right + HALF_WIDTH_M) / CELL_M).astype(int)
        margin = FLOOR_TOLERANCE_M + scene.floor.doubt * ahead
        # Each class has a minimum point count, which rejects outliers.
        classes = (np.abs(up) <= margin, 1), (up < -margin, 2), (up > margin, 4)
        for digit, (mask, minimum) in enumerate(classes, 1):
            cells.ravel()[np.bincount(index[mask], minlength=cells.size)[: cells.size] >= minimum] = digit
    return ["".join(map(str, row)) for row in cells.tolist()]

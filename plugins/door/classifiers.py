"""Door state classifiers: one on the colour image and one on depth geometry."""

from collections.abc import Mapping
from typing import Any

from assistive import Classifier, CuboidFilter, Finding, Scene, Settings, Setup

from .detector import load_door_head
from .leaf import Doorway, fit_doorway

OPEN_DEG = 65  # From this leaf angle, 90% of the doorway width is clear.


class ImageClassifier(Classifier[Settings]):
    """A door's state from the door head's patches."""

    name = "door-image"

    def classify(self, scene: Scene, finding: Finding) -> Mapping[str, float]:
        if scene.backbone is None:
            return {}
        head = load_door_head(self.setup.profile.settings.get("door", {}).get("head"))
        regions = head.regions(scene.features)
        return next((region.states for region in regions if region.box == finding.box), {})


class GeometryClassifier(Classifier[Settings]):
    """A door's state, swing and clear width from its leaf's angle to the wall."""

    name = "door-geometry"

    def __init__(self, settings: Settings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self._cached_fit: tuple[Scene, object, Doorway | None] | None = None
        self._cuboid_filter = CuboidFilter()

    def classify(self, scene: Scene, finding: Finding) -> Mapping[str, float]:
        doorway = self._fit_doorway(scene, finding)
        if doorway is None:
            return {}
        if doorway.width_m is None:
            return {"closed": 0.92, "semi_open": 0.06, "open": 0.02}
        if doorway.angle_deg is None:
            # A closed glass door returns no depth, so an empty doorway is weak evidence.
            return {"closed": 0.4, "semi_open": 0.15, "open": 0.45}
        openness = min(1, max(0, (abs(doorway.angle_deg) - OPEN_DEG) / 30 + 0.5))
        return {"closed": 0.03, "semi_open": 0.92 - 0.87 * openness, "open": 0.05 + 0.87 * openness}

    def measure(self, scene: Scene, finding: Finding) -> Mapping[str, Any]:
        doorway = self._fit_doorway(scene, finding)
        details: dict[str, Any] = {}
        if doorway and doorway.leaf and (finding.state == "closed") == (doorway.width_m is None):
            details["box_3d"] = self._cuboid_filter.update(scene, [doorway.leaf])[0].as_json()
        if finding.state not in ("semi_open", "open") or doorway is None or doorway.clear_width_m is None:
            return details
        details["clear_width_m"] = round(doorway.clear_width_m, 2)
        if doorway.angle_deg is not None:
            details["angle_deg"] = round(abs(doorway.angle_deg))
            details["swing"] = "towards" if doorway.angle_deg > 0 else "away"
            details["gap"] = "right" if doorway.hinge == "left" else "left"
        return details

    def _fit_doorway(self, scene: Scene, finding: Finding) -> Doorway | None:
        if finding.box is None or finding.distance_m is None:
            return None
        if self._cached_fit is None or self._cached_fit[:2] != (scene, finding.box):
            self._cached_fit = scene, finding.box, fit_doorway(scene, finding.box, finding.distance_m)
        return self._cached_fit[2]

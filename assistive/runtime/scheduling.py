"""Limits how often slow detectors run, to save battery and limit heat."""

import math
from collections.abc import Collection
from typing import NamedTuple

from assistive.localization.motion import Motion
from assistive.runtime.detector_runner import DetectorRunner
from assistive.tracking.tracker import SLOWEST_MPS

WALKING_INTERVAL_S = {"obstacle": 0.2, "door": 0.13}  # 0.25 m of walking; less when steering to a door.
STANDING_INTERVAL_S = 0.33  # The view changes slowly.
THERMAL_INTERVAL_S = {"overheated": math.inf, "hot": 0.5}
FRAME_JITTER_S = 0.005  # A frame that arrives this much too early still counts as due.


class Schedule(NamedTuple):
    mode: str | None  # With None, only heat limits the rate.
    motion: Motion
    conditions: Collection[str]

    def is_due(self, runner: DetectorRunner, elapsed_s: float, is_urgent: bool = False) -> bool:
        """Return whether `runner` runs now. `is_urgent`, as for a tentative track, skips the interval."""
        if not runner.slot.is_slow:
            return True
        interval_s = max((THERMAL_INTERVAL_S.get(cause, 0) for cause in self.conditions), default=0)
        if self.mode is not None and not is_urgent:
            detector = runner.detector
            is_standing = self.motion.striding is False and (self.motion.speed_mps or 0) < SLOWEST_MPS
            backbone_s = STANDING_INTERVAL_S if is_standing else WALKING_INTERVAL_S[self.mode]
            interval_s = max(interval_s, backbone_s if detector.uses_features else detector.every_s)
        return interval_s < math.inf and not 0 < elapsed_s < interval_s - FRAME_JITTER_S

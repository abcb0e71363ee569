"""Grades the ground just ahead as smooth, uneven or rough."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Self

from pydantic import Field, model_validator

from assistive import N_, Cue, Detector, Finding, Priority, Scene, Settings, Setup

from .roughness_estimator import RoughnessEstimator

WINDOW_S, DEBOUNCE_S = 1.0, 0.5
HYSTERESIS = 0.15  # Fraction of a threshold.
_make_cue = partial(Cue, "surface", hazard=False)


class SurfaceSettings(Settings):
    uneven_m: float = Field(0.01, gt=0, le=0.1, description="The roughness from which ground is uneven")
    rough_m: float = Field(0.02, gt=0, le=0.1, description="The roughness from which ground is rough")

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        if self.uneven_m >= self.rough_m:
            raise ValueError("uneven_m must be less than rough_m")
        return self


class SurfaceDetector(Detector[SurfaceSettings]):
    """Tells when the ground ahead turns smooth, uneven or rough."""

    name = "surface"
    inline = True
    uses_terrain = True
    settings_model = SurfaceSettings
    cues = (
        _make_cue("smooth", N_("Smooth ground"), Priority.SMOOTH_GROUND, usual=True, buzz=".-"),
        _make_cue("uneven", N_("Uneven ground"), Priority.INFORMATION, buzz=".--"),
        _make_cue("rough", N_("Rough ground"), Priority.LANDMARK, buzz=".---"),
    )

    def __init__(self, settings: SurfaceSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.reset()

    def reset(self) -> None:
        self._samples: deque[tuple[float, float]] = deque()
        self._estimator = RoughnessEstimator()
        self._grade: int | None = None
        self._candidate = (0, 0.0)  # The latest grade and its start time.

    def detect(self, scene: Scene) -> Iterator[Finding]:
        time, measured = scene.frame.time or 0.0, self._estimator.measure_roughness(scene)
        if measured is None:
            return
        if self._samples and time - self._samples[-1][0] > DEBOUNCE_S:
            self._candidate = self._candidate[0], time
        self._samples.append((time, measured[0]))
        while time - self._samples[0][0] > WINDOW_S:
            self._samples.popleft()
        if self._grade is None and scene.frame.time is not None and time - self._samples[0][0] < WINDOW_S / 3:
            return
        roughness_m = median(value for _, value in self._samples)
        # Hysteresis shifts each threshold away from the current grade, so that the grade does not oscillate.
        grade = 0
        for index, limit_m in enumerate((self.settings.uneven_m, self.settings.rough_m)):
            shift = 0 if self._grade is None else HYSTERESIS if self._grade <= index else -HYSTERESIS
            grade += roughness_m > limit_m * (1 + shift)
        if grade != self._candidate[0]:
            self._candidate = grade, time
        # Debounce, so that a smooth-to-rough transition does not announce "uneven".
        if self._grade is None or time - self._candidate[1] >= DEBOUNCE_S:
            self._grade = grade
        state = ("smooth", "uneven", "rough")[self._grade]
        yield Finding("surface", state, 0.85, measured[1], details={"roughness_m": round(roughness_m, 4)})

"""The part of a `Scene` that the tracker reads."""

from typing import Protocol

from assistive.localization.floor import Floor
from assistive.localization.motion import Motion
from assistive.localization.view import ViewState
from assistive.types.frame import Frame
from assistive.types.settings import Wearer


class Observation(Protocol):
    frame: Frame
    wearer: Wearer
    view: ViewState
    floor: Floor
    motion: Motion

    def coverage(self, box: tuple[float, float, float, float]) -> float: ...

    def project(self, right_m: float, ahead_m: float, up_m: float) -> tuple[float, float] | None: ...

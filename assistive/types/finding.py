"""The result type of every detector."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

STATES: dict[str, tuple[str | None, ...]] = {
    "obstacle": ("low", "body", "head"),
    "drop": (None,),
    "stairs": ("up", "down"),
    "door": ("closed", "semi_open", "open", None),
    "surface": ("smooth", "uneven", "rough", "unknown"),
    "person": (None,),
}
"""The valid states of each standard kind. A plugin's own kinds may have any state."""
_DETAIL_KEYS = {"identity": "is", "rough_distance_m": "rough_distance_m"}
"""The typed fields that `details` mirrors, and the key of each."""


@dataclass(frozen=True)
class Finding:
    """One detection in one frame, validated on construction.

    >>> Finding("obstacle", "head", distance_m=2.0, bearing_deg=-10).as_json()["state"]
    'head'
    """

    kind: str
    """The category, such as "obstacle" or "door"."""
    state: str | None = None
    """The state within that kind, such as "head" or "open"."""
    confidence: float = 1.0
    """From 0 to 1. At 0.8 or more, one frame confirms it if no second frame follows soon."""
    distance_m: float | None = None
    """The floor distance from the wearer to the nearest part. None without depth."""
    bearing_deg: float | None = None
    """The direction of that part. Negative is left."""
    box: tuple[float, float, float, float] | None = None
    """Left, top, right and bottom, as fractions of the upright image."""
    span_m: tuple[float, float] | None = None
    """The lowest and highest point above the floor. With it, a hazard stays tracked out of view."""
    patience_s: float = 0.0
    """The time for which it must persist to be confirmed, if the frame rate can resolve that."""
    beyond_view: bool = False
    """Whether its nearest part is below the view, which makes `distance_m` an upper bound."""
    mask: Any = field(default=None, compare=False, repr=False)
    """Its segmentation mask over the colour image: a boolean array of any size."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Extra values for the JSON output. It also holds the next two fields, which can be set either way."""
    identity: str | None = None
    """The kind whose cue announces it, such as "person" for an obstacle. Its key in `details` is "is"."""
    rough_distance_m: float | None = None
    """An estimate without depth. It is spoken as approximate when `distance_m` is None."""
    _synced_values: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False, kw_only=True)
    """`dataclasses.replace` copies this, which shows whether its caller changed a field or `details`."""

    def __post_init__(self) -> None:
        self._validate_fields()
        # Copy each typed field that the caller set to `details`, and read the others from `details`.
        details = self.details
        for name, key in _DETAIL_KEYS.items():
            if (value := getattr(self, name)) != self._synced_values.get(name):
                details = {**details, key: value}
                if value is None:
                    del details[key]
        values = {name: details.get(key) for name, key in _DETAIL_KEYS.items()}
        if values["identity"] is not None:
            values["identity"] = str(values["identity"])
        vars(self).update(values, details=details, _synced_values=values)  # The dataclass is frozen.

    def _validate_fields(self) -> None:
        def require(name: str, is_valid: object, expected: str) -> None:
            if not is_valid:
                raise ValueError(f"{name} is {getattr(self, name)!r}; expected {expected}")

        require("kind", isinstance(self.kind, str) and self.kind, "a non-empty string")
        require("state", isinstance(self.state, str | None), "a string or None")
        if self.kind in STATES and self.state not in (states := STATES[self.kind]):
            raise ValueError(f"state is {self.state!r}; expected one of {states} for kind '{self.kind}'")
        require("confidence", 0 <= self.confidence <= 1, "0 to 1")
        require("distance_m", self.distance_m is None or 0 <= self.distance_m < math.inf, "finite, >= 0")
        require("bearing_deg", self.bearing_deg is None or -180 <= self.bearing_deg <= 180, "-180 to 180")
        left, top, right, bottom = (0, 0, 0, 0) if self.box is None else self.box
        require("box", 0 <= left <= right <= 1 and 0 <= top <= bottom <= 1, "left, top, right, bottom in 0-1")
        require("patience_s", self.patience_s >= 0, "a value >= 0")
        span_m = self.span_m
        require("span_m", span_m is None or (len(span_m) == 2 and span_m[0] <= span_m[1]), "lowest, highest")

    def __str__(self) -> str:
        parts = [f"{self.kind} {self.state or ''}".replace("_", " ").strip()]
        if self.distance_m is not None:
            parts.append(f"{self.distance_m:.1f} metres")
        if self.bearing_deg is not None:
            angle_deg, side = abs(self.bearing_deg), "left" if self.bearing_deg < 0 else "right"
            parts.append(f"{angle_deg:.0f} degrees {side}" if angle_deg >= 2 else "ahead")
        parts += [f"{key} {value}" for key, value in self.details.items() if not isinstance(value, dict)]
        return ", ".join(parts)

    def as_json(self) -> dict[str, Any]:
        """Return the finding as `assistive detect --json` prints it."""
        return {
            **self.details,
            "kind": self.kind,
            "state": self.state,
            "confidence": round(float(self.confidence), 2),
            "distance_m": None if self.distance_m is None else round(float(self.distance_m), 2),
            "bearing_deg": None if self.bearing_deg is None else round(float(self.bearing_deg), 1) + 0.0,
            "box": self.box and [round(float(edge), 3) for edge in self.box],
        }


def compute_prominence(box: tuple[float, float, float, float]) -> float:
    """Return the area of `box`, weighted towards the image centre, which the wearer is facing."""
    left, top, right, bottom = box
    return (right - left) * (bottom - top) * (1 - abs(left + right - 1) * 0.7)

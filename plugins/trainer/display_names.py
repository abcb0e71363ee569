"""Display names for the trainer's pages."""

from assistive import CONDITIONS

MARK_NAMES = {
    "contact": "Contact",
    "false_alert": "False alert",
    "route_start": "Route starts",
    "route_end": "Route ends",
}
BLINDING_CAUSES = [cause for cause, row in CONDITIONS.items() if row.stops_all_warnings]
"""The fault causes that prevent all warnings."""
_FINDING_NAMES: dict[tuple[str, str | None], str] = {
    ("obstacle", "low"): "Low obstacle",
    ("obstacle", "body"): "Obstacle",
    ("obstacle", "head"): "Head height",
    ("door", "semi_open"): "Door half open",
    ("surface", "unknown"): "Floor not seen",
    **{("surface", state): f"{state.capitalize()} ground" for state in ("smooth", "uneven", "rough")},
}


def get_display_name(kind: str, state: str | None) -> str:
    if kind == "taught" and state:
        return state
    return _FINDING_NAMES.get((kind, state)) or f"{kind} {state or ''}".replace("_", " ").strip().capitalize()

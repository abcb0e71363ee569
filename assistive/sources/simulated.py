"""A simulated walk as a source."""

from collections.abc import Iterator
from pathlib import Path

from assistive.plugin_api.base import Source
from assistive.types.frame import Frame
from assistive.types.settings import Settings


class SimulatedWalk(Source[Settings]):
    """A .toml file that describes a scene and a walk through it."""

    name = "simulator"

    @classmethod
    def claims(cls, target: str) -> bool:
        return Path(target).suffix.lower() == ".toml" and Path(target).is_file()

    def frames(self, target: str) -> Iterator[Frame]:
        from assistive.simulator import Walk, simulate

        return (frame for frame, _ in simulate(Walk.load(Path(target))))

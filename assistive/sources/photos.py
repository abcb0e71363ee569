"""Reads photos as independent stills."""

from collections.abc import Iterator
from pathlib import Path

from assistive.plugin_api.base import Source
from assistive.sources.image_files import read_colour
from assistive.types.frame import Frame
from assistive.types.settings import Settings

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"}


class Photos(Source[Settings]):
    """A photo, or a folder of them in the order of their names."""

    name = "photos"
    decodes = True

    @classmethod
    def claims(cls, target: str) -> bool:
        return bool(_list_photos(Path(target)))

    def frames(self, target: str) -> Iterator[Frame]:
        for index, path in enumerate(_list_photos(Path(target))):
            try:
                colour = read_colour(path, is_photo=True)
            except ValueError as error:
                self.skip(str(error))
                continue
            yield Frame(colour=colour, index=index)


def _list_photos(path: Path) -> list[Path]:
    paths = sorted(p for p in path.iterdir() if not p.name.startswith(".")) if path.is_dir() else [path]
    return [path for path in paths if path.suffix.lower() in SUFFIXES and path.is_file()]

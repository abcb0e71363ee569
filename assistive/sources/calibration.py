"""Reads the `camera.json` of a frame directory."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from assistive.common.errors import UserError
from assistive.common.validation import lowercase_keys, read_text, validate_model
from assistive.sources.image_files import read_colour, read_depth
from assistive.types.frame import Frame, Intrinsics

_ROTATIONS_DEG = {str(degrees): degrees % 360 for degrees in range(-270, 361, 90)}


class PinholeCamera(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)
    width: int = Field(ge=16)
    height: int = Field(ge=16)
    fx: float = Field(gt=1)
    fy: float = Field(gt=1)
    cx: float
    cy: float

    def get_intrinsics(self) -> Intrinsics:
        return Intrinsics(self.width, self.height, self.fx, self.fy, self.cx, self.cy)


class ColourCamera(PinholeCamera):
    from_depth: Annotated[list[float], BeforeValidator(lambda rows: np.ravel(rows).tolist())] = Field(
        min_length=16, max_length=16
    )


class Calibration(PinholeCamera):
    depth_unit_m: float = Field(0.001, gt=0, le=0.1)
    rotate: Annotated[Literal[0, 90, 180, 270], BeforeValidator(lambda d: _ROTATIONS_DEG.get(str(d), d))] = 0
    colour: ColourCamera | None = None

    def load_frame(self, image_path: Path | None, depth_path: Path | None, **fields: Any) -> Frame:
        """Read the image files and return the upright frame. `fields` are passed to `Frame`."""
        colour = read_colour(image_path, is_photo=False) if image_path else None
        depth_m = read_depth(depth_path, self.depth_unit_m) if depth_path else None
        if self.colour:
            fields["colour_intrinsics"] = self.colour.get_intrinsics()
            fields["colour_from_depth"] = np.reshape(self.colour.from_depth, (4, 4))
        fields |= {"intrinsics": self.get_intrinsics(), "depth_unit_m": self.depth_unit_m}
        try:
            frame = Frame(colour=colour, depth=depth_m, **fields)
        except ValueError as error:
            raise ValueError(f"{depth_path}: {error}.") from None
        return frame.turned(self.rotate)


def read_calibration(directory: Path) -> Calibration | None:
    path = directory / "camera.json"
    if not path.exists():
        return None
    try:
        data = lowercase_keys(json.loads(read_text(path)))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from None
    return validate_model(Calibration, data, lambda _: path)

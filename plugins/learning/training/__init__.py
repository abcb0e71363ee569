"""Trains heads and evaluates detectors. Requires the `train` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import assistive
from assistive import ProfileName, UserError, hookimpl

DEFAULT_PAGE = Path("evaluation.html")
Kind = Annotated[str, Argument(metavar="KIND", help="door, stairs, person or boxes.")]
DIRECTORIES = Argument(metavar="FOLDER...", help="Frame folders, DeepDoors2, or CVAT exports.")
Directories = Annotated[list[Path], DIRECTORIES]
Sampling = Enum("Sampling", {name: name for name in ("uniform", "voxel", "farthest")})  # type: ignore[misc]
Negatives = Annotated[list[Path] | None, Option(metavar="FOLDER", help="Its unlabelled pictures hold none.")]


@hookimpl
def assistive_commands() -> list[Any]:
    return [train, evaluate]


def train(
    kind: Annotated[
        str, Argument(metavar="KIND", help="door, stairs, person, pointnet, or the kind of any boxes.")
    ],
    out: Annotated[
        Path, Option(metavar="FILE.onnx", help="Where to write the head. Its card goes beside it.")
    ],
    folders: Annotated[list[Path] | None, DIRECTORIES] = None,
    negatives: Negatives = None,
    hold_out: Annotated[
        list[str] | None,
        Option(metavar="GROUP", help="Leave out this group, pattern or share. Default: 20%."),
    ] = None,
    epochs: Annotated[int, Option(min=1, max=1000)] = 8,
    profile: ProfileName = "home",
    simulated: Annotated[
        int, Option(metavar="N", min=100, max=200_000, help="pointnet: scenes to simulate.")
    ] = 30_000,
    sampling: Annotated[
        Sampling, Option(case_sensitive=False, help="pointnet: how to thin a cloud.")
    ] = Sampling["farthest"],
    group: Annotated[int, Option(metavar="N", min=1, max=16, help="pointnet: points in a local group.")] = 6,
) -> None:
    """Train a head on labelled pictures, or PointNet on depth."""
    with _require_train_extra():
        from . import datasets, training
    dataset = datasets.Dataset(kind.lower(), folders or [], negatives or [])
    settings = datasets.TrainingOptions(
        dataset, hold_out or ["20%"], out, epochs, assistive.load_profile(profile)
    )
    print(training.train_head(settings, simulated, sampling.value, group))


def evaluate(
    kind: Kind,
    folders: Directories,
    page: Annotated[Path, Option(metavar="FILE.html", help="Where to write the page.")] = DEFAULT_PAGE,
    negatives: Negatives = None,
    group: Annotated[
        list[str] | None, Option(metavar="GROUP", help="Only this group, pattern or share.")
    ] = None,
    profile: ProfileName = "home",
) -> None:
    """Measure a profile on labelled pictures. Prints JSON, and writes a page of the worst mistakes."""
    with _require_train_extra():
        from . import datasets, evaluation
    dataset = datasets.Dataset(kind.lower(), folders, negatives or [])
    print(evaluation.evaluate_profile(assistive.load_profile(profile), dataset, group or ["*"], page))


@contextmanager
def _require_train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(f"This needs {error.name}. In the checkout, run: pip install '.[train]'") from None

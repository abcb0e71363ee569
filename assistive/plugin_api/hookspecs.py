"""The hooks that a plugin package may implement, in the module named by its `assistive` entry point.

Import heavy libraries inside the hook, because `assistive --help` loads every such module.
"""

from collections.abc import Callable, Iterable

import pluggy

API_VERSION = 1
"""An entry point's module may declare the version that it targets as `ASSISTIVE_API`."""
hookimpl = pluggy.HookimplMarker("assistive")
"""The decorator that marks a function as the implementation of a hook."""
_hookspec = pluggy.HookspecMarker("assistive")


@_hookspec
def assistive_detectors() -> Iterable[type] | None:
    """Return `Detector` subclasses."""


@_hookspec
def assistive_classifiers() -> Iterable[type] | None:
    """Return `Classifier` subclasses."""


@_hookspec
def assistive_feedback() -> Iterable[type] | None:
    """Return `Feedback` subclasses."""


@_hookspec
def assistive_inputs() -> Iterable[type] | None:
    """Return `Input` subclasses."""


@_hookspec
def assistive_sources() -> Iterable[type] | None:
    """Return `Source` subclasses."""


@_hookspec
def assistive_commands() -> Iterable[Callable[..., None]] | None:
    """Return Typer command functions, or a named `typer.Typer` for a command with subcommands."""

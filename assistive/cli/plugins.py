"""The `assistive plugins` command."""

import inspect
import json
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Typer

from assistive.common.errors import UserError, suggest
from assistive.plugin_api.registry import ROLES, Registry


def plugins(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Show this plugin's settings.")] = None,
) -> None:
    """List the installed plugins, and why any is unavailable."""
    lines = _format_overview(Registry()) if name is None else _format_settings(Registry(), name.lower())
    print(*lines, sep="\n")


def _format_overview(registry: Registry) -> Iterator[str]:
    for role in ROLES:
        classes = registry.classes(role)
        yield f"{role.capitalize()}:{'' if classes else ' none'}"
        for plugin in classes.values():
            reason = plugin.unavailable()
            yield f"  {plugin.name}: {_get_summary(plugin)}" + (f" Unavailable: {reason}" if reason else "")
    yield "Commands:"
    for command in registry.provided("commands"):
        if isinstance(command, Typer):
            yield f"  {command.info.name}: {command.info.help}"
        else:
            yield f"  {command.__name__.replace('_', '-')}: {_get_summary(command)}"
    for entry, reason in registry.load_errors.items():
        yield f"Unavailable: {entry} failed to load. {reason}"


def _format_settings(registry: Registry, name: str) -> Iterator[str]:
    """Yield the default settings of the plugin `name` as a TOML table."""
    classes = registry.everything()
    if name not in classes:
        raise UserError(f"There is no plugin '{name}'. {suggest(name, classes)}")
    yield f"# {_get_summary(classes[name])}\n[settings.{name}]"
    for key, field in classes[name].settings_model.model_fields.items():
        default = json.dumps(field.get_default(call_default_factory=True), default=str)
        comment = f" # {field.description}" if field.description else ""
        yield f"{'# ' * (default == 'null')}{key} = {default}{comment}"


def _get_summary(documented: object) -> str:
    return (inspect.getdoc(documented) or "").partition("\n")[0]

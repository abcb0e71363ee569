"""Built-in commands, registered through the same hook as third-party commands."""

from typing import Any

from assistive.cli.detect import detect
from assistive.cli.doctor import doctor
from assistive.cli.plugin import plugin
from assistive.cli.plugins import plugins
from assistive.cli.profile import profile
from assistive.cli.run import demo, run
from assistive.plugin_api.hookspecs import hookimpl


@hookimpl
def assistive_commands() -> list[Any]:
    return [run, demo, detect, doctor, profile, plugins, plugin]

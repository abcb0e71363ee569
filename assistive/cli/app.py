"""Builds the Typer application, whose help lists the commands in three groups."""

from typing import Any

import typer
from typer.core import TyperGroup

from assistive.plugin_api.registry import Registry

GROUPS = {
    "For the wearer": "run demo doctor voice boot",
    "For the trainer": "fit rehearse record report teach profile roughness",
    "For the developer": "detect plugins plugin bench train evaluate export",
}
"""A command that is not listed here is added to the last group."""


class _SectionedGroup(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        groups = {title: names.split() for title, names in GROUPS.items()}
        *_, last_group = groups.values()
        last_group += [name for name in self.commands if name not in " ".join(GROUPS.values()).split()]
        for title, names in groups.items():
            with formatter.section(title):
                rows = [(n, self.commands[n].get_short_help_str(99)) for n in names if n in self.commands]
                formatter.write_dl(rows)


def build_app() -> typer.Typer:
    # Rich is disabled, because a screen reader reads its box-drawing characters aloud.
    app = typer.Typer(
        cls=_SectionedGroup,
        help="A wearable guide that warns of what a cane misses. Try: assistive demo",
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        add_completion=False,
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in Registry().provided("commands"):
        if isinstance(command, typer.Typer):
            app.add_typer(command)
        else:
            app.command()(command)
    return app

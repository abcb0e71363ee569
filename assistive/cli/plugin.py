from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from assistive.cli.check_report import print_check_report

plugin = Typer(name="plugin", help="Start a new plugin, or check one.", no_args_is_help=True)


@plugin.command()
def new(
    name: Annotated[Path, Argument(metavar="NAME", help="The plugin's name, and its new folder.")],
    kind: Annotated[
        str, Option("--kind", metavar="KIND", help="detector, classifier or feedback.")
    ] = "detector",
) -> None:
    """Write an installable package, with tests that pass."""
    from assistive.cli.scaffold import write_package

    write_package(name, kind)
    print(f"Wrote {name}. Its README.md has the commands that install, test and run it.")


@plugin.command()
def check(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="By default, all installed.")
    ] = None,
) -> None:
    """Test plugins on valid and degraded frames, and time them."""
    from assistive.testing.conformance import check_installed_plugins

    print_check_report(check_installed_plugins([name.lower() for name in names or ()]))

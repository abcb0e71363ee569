import json
from contextlib import closing
from typing import Annotated

from typer import Argument, Option, Typer

import assistive

profile = Typer(name="profile", help="List, show, create, set and check profiles.", no_args_is_help=True)
Name = Annotated[str, Argument(metavar="NAME", help="A profile's name, or its file.")]
Key = Annotated[str, Argument(metavar="KEY", help="A setting as `show` prints it, such as wearer.height_m.")]
Value = Annotated[str, Argument(metavar="VALUE", help="Separate list items with commas.")]


@profile.command("list")
def list_profiles() -> None:
    """List the profiles, and say which one is used at boot."""
    from assistive.config.editing import profile_names
    from assistive.config.loading import describe_file

    boot_name = assistive.boot_profile()
    for name, path in sorted(profile_names().items()):
        print(f"{name}: {describe_file(path)}{', used at boot' * (name == boot_name.lower())}")


@profile.command()
def show(name: Name) -> None:
    """Print every setting, and where its value comes from."""
    from assistive.config.editing import flatten_settings
    from assistive.config.loading import describe_file

    loaded = assistive.load_profile(name)
    for key, value in flatten_settings(loaded).items():
        source = loaded.source_of(key.split("."))
        value_text = "not set" if value is None else json.dumps(value, ensure_ascii=False)
        print(f"{key} = {value_text}, from {describe_file(source) if source else 'the default'}")


@profile.command()
def create(
    name: Name,
    extends: Annotated[str, Option("--from", "--extends", metavar="P", help="The base profile.")] = "home",
) -> None:
    """Make a new profile."""
    draft = assistive.Draft(name, new=True, extends=extends)
    draft.save()
    print(f"Created {draft.path}.")


@profile.command("set", context_settings={"ignore_unknown_options": True})
def set_value(name: Name, key: Key, value: Value) -> None:
    """Change one setting. A running guide reloads it."""
    draft = assistive.Draft(name)
    parsed_value = draft.type_in(key, value)
    draft.save()
    print(f"{key.lower()} = {json.dumps(parsed_value, ensure_ascii=False, default=str)}, in {draft.path}")


@profile.command()
def unset(name: Name, key: Key) -> None:
    """Remove one setting, so that it is inherited again."""
    draft = assistive.Draft(name)
    draft.set(key, None)
    draft.save()
    print(f"{key.lower()} is no longer set in {draft.path}")


@profile.command()
def check(name: Name) -> None:
    """Say whether a profile can be used, and if not, why."""
    loaded = assistive.load_profile(name)
    detectors = loaded.registry.classes("detectors")
    checks = [result for detector in loaded.detectors for result in detectors[detector].checks(loaded)]
    if problems := [f"{result.subject}: {result.found} {result.fix}" for result in checks if result.fix]:
        raise assistive.UserError(" ".join(problems))
    with closing(assistive.Engine(loaded)):
        print(f"The profile {name} is valid.")


@profile.command()
def boot(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Omit it to print the current one.")] = None,
) -> None:
    """Pick the profile that the device starts with."""
    from assistive.config.editing import set_boot_profile

    if name is not None:
        set_boot_profile(name)
    print(f"The device starts with the profile {assistive.boot_profile()}.")

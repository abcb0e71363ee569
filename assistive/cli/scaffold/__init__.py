"""Generates a plugin package from the templates in this directory."""

import re
from importlib.util import find_spec
from pathlib import Path

import jinja2

from assistive.common.errors import UserError, suggest
from assistive.plugin_api.hookspecs import API_VERSION
from assistive.plugin_api.registry import ROLES, Registry

ROLE_BY_KIND = {"detector": "detectors", "classifier": "classifiers", "feedback": "feedback"}


def write_package(directory: Path, kind: str) -> None:
    """Write a plugin of `kind` into the new `directory`, whose name becomes the plugin's name."""
    name, kind, registry = directory.name.lower(), kind.lower(), Registry()
    if kind not in ROLE_BY_KIND:
        raise UserError(f"There is no kind of plugin '{kind}'. {suggest(kind, ROLE_BY_KIND)}")
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name) or len(name) > 40:
        raise UserError(
            f"'{name:.50}' cannot name a plugin. Use up to 40 letters, digits and hyphens, a letter first."
        )
    words = re.split("[-_]", name)
    module = "_".join(["assistive", *(words[1:] if words[0] == "assistive" and words[1:] else words)])
    if find_spec(module) or any(name in registry.classes(role) for role in ROLES):
        raise UserError(f"A plugin called '{name}' is installed already. Choose another name.")
    context = {
        "name": name,
        "kind": kind,
        "role": ROLE_BY_KIND[kind],
        "module": module,
        "Class": "".join(word.capitalize() for word in words) + kind.capitalize(),
        "phrase": " ".join(words).capitalize(),
        "api": API_VERSION,
    }
    template_by_path = {
        "pyproject.toml": "pyproject",
        "README.md": "readme",
        "profile.toml": "profile",
        "walk.toml": "walk",
        f"{module}/__init__.py": "hooks",
        f"{module}/plugin.py": kind,
        f"tests/test_{module}.py": "tests",
    }
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, keep_trailing_newline=True, trim_blocks=True)
    try:
        directory.mkdir(parents=True)
        for path, template in template_by_path.items():
            (directory / path).parent.mkdir(exist_ok=True)
            text = environment.get_template(f"{template}.jinja").render(context)
            (directory / path).write_text(text, "utf-8")
    except FileExistsError:
        raise UserError(f"{directory} exists already. Choose another name, or move it away.") from None
    except OSError as error:
        raise UserError(f"Cannot write {directory}: {error.strerror}.") from None

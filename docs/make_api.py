"""Generates reference/api.md from the docstrings. Usage: python docs/make_api.py"""

import re
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[1]
OUTPUT_PATH = ROOT / "docs/reference/api.md"
PUBLIC_MODULES = ("assistive", "assistive.testing", "assistive.simulator")
INTRODUCTION = "# API reference\n\n`python docs/make_api.py` generates this page from the docstrings.\n"
OPAQUE_CLASSES = {"DetectionPipeline"}
"""Classes that callers only construct and pass back, so only the constructor is listed."""
MAX_VALUE_LENGTH = 120
"""A module-level value longer than this is a table, which its docstring describes instead."""
PARAMETER_PREFIXES = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}


def load_exports():
    """Return the definition of each exported name, by module and name. Nothing is imported."""
    package = griffe.load("assistive", search_paths=[ROOT], allow_inspection=False)
    exports = {}
    for module_name in PUBLIC_MODULES:
        module = package.modules_collection[module_name]
        # A lazy-loader stub exports everything that it imports.
        stub_path = module.filepath.with_suffix(".pyi")
        names = re.findall(r" as (\w+)", stub_path.read_text()) if stub_path.exists() else module.exports
        exports[module_name] = {
            name: module[name].final_target if module[name].is_alias else module[name]
            for name in sorted(map(str, names))
        }
    return exports


def list_members(definition):
    members = definition.members.values() if definition.is_class else ()
    return [member for member in members if is_listed(member)]


def is_listed(member):
    """Return whether a class member is part of the API."""
    if member.name == "__init__":
        return bool(member.lineno)  # A dataclass's generated constructor only repeats its fields.
    if member.name.startswith("_") or member.parent.name in OPAQUE_CLASSES:
        return False
    if member.docstring:
        return True
    # An undocumented override, assignment or instance attribute is an implementation detail.
    if any(member.name in base.members for base in member.parent.mro()):
        return False
    return not member.is_attribute or (member.annotation is not None and not is_set_by_constructor(member))


def is_set_by_constructor(attribute):
    constructor = attribute.parent.members.get("__init__")
    return constructor is not None and constructor.lineno <= attribute.lineno <= constructor.endlineno


def get_description(definition):
    """Return the docstring. A constructor may have none, since its class's docstring describes it."""
    if definition.docstring:
        return definition.docstring.value
    return "The constructor." if definition.name == "__init__" else ""


def get_annotation(attribute):
    """Return the attribute's type without the outer `Annotated`, whose validators are private."""
    annotation = attribute.annotation
    is_annotated = isinstance(annotation, griffe.ExprSubscript) and str(annotation.left) == "Annotated"
    return annotation.slice.elements[0] if is_annotated else annotation


def format_declaration(name, annotation, default):
    return name + (f": {annotation}" if annotation else "") + (f" = {default}" if default else "")


def format_signature(definition):
    """Return the declaration of a function, an attribute or a type alias."""
    if definition.is_type_alias:
        return f"type {definition.name} = {definition.value}"
    if definition.is_attribute:
        value = None if is_set_by_constructor(definition) else definition.value
        if definition.parent.is_module and (definition.annotation or len(str(value)) > MAX_VALUE_LENGTH):
            value = None
        return format_declaration(definition.name, get_annotation(definition), value)
    parameters = []
    for parameter in definition.parameters:
        if parameter.kind is griffe.ParameterKind.keyword_only and not any(p[0] == "*" for p in parameters):
            parameters.append("*")
        if parameter.name not in ("self", "cls"):
            prefix = PARAMETER_PREFIXES.get(parameter.kind, "")
            default = None if prefix else parameter.default
            parameters.append(format_declaration(prefix + parameter.name, parameter.annotation, default))
    return f"{definition.name}({', '.join(parameters)}) -> {definition.returns}"


def render_entry(name, definition):
    prose, prompt, example = get_description(definition).partition(">>>")
    blocks = [f"### `{name}`"]
    if not definition.is_class:
        blocks.append(f"`{signature}`" if (signature := format_signature(definition)) != name else "")
    elif definition.bases:
        blocks.append(f"Extends `{', '.join(map(str, definition.bases))}`.")
    members = [
        f"- `{format_signature(member)}` {' '.join(get_description(member).split())}"
        for member in list_members(definition)
    ]
    blocks += [prose.strip(), prompt and f"```pycon\n>>>{example}\n```", "\n".join(members)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def render_page():
    sections = [INTRODUCTION]
    for module_name, definitions in load_exports().items():
        sections += [f"## `{module_name}`\n", *(render_entry(*item) for item in definitions.items())]
    return "\n".join(sections)


if __name__ == "__main__":
    OUTPUT_PATH.write_text(render_page(), "utf-8")

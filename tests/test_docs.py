import re
import runpy
from types import SimpleNamespace

import griffe
import pytest

from helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "models/README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in list_anchors(target)), f"{path}#{anchor}"


@pytest.fixture(scope="module")
def generator():
    return SimpleNamespace(**runpy.run_path(ROOT / "docs/make_api.py"))


@pytest.fixture(scope="module")
def listed_definitions(generator):
    """Every definition that the API reference lists, by its path."""
    exports = [export for module in generator.load_exports().values() for export in module.values()]
    return {item.path: item for export in exports for item in (export, *generator.list_members(export))}


def list_mentioned_types(generator, definition):
    """Return the paths of the names in the bases or annotations of `definition`."""
    if definition.is_class:
        expressions = definition.bases
    elif definition.is_function:
        expressions = [definition.returns, *(parameter.annotation for parameter in definition.parameters)]
    else:
        expressions = [definition.value if definition.is_type_alias else generator.get_annotation(definition)]
    parts = [part for e in expressions if isinstance(e, griffe.Expr) for part in e.iterate(flat=True)]
    paths = {part.canonical_path for part in parts if isinstance(part, griffe.ExprName)}
    # A path with a bracket is a type parameter.
    types = [definition.modules_collection[p] for p in paths if p.startswith("assistive.") and "[" not in p]
    return {mentioned.canonical_path for mentioned in types}


def test_the_api_reference_describes_every_name(generator, listed_definitions):
    assert [path for path, item in listed_definitions.items() if not generator.get_description(item)] == []


def test_every_type_in_the_api_reference_is_exported(generator, listed_definitions):
    mentioned = {
        path for item in listed_definitions.values() for path in list_mentioned_types(generator, item)
    }
    assert "assistive.types.alert.Cue" in mentioned
    assert mentioned - listed_definitions.keys() == set()

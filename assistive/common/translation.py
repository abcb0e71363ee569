"""Translates phrases with gettext, in the domain `assistive`."""

import gettext
import io
import os
from functools import cache
from pathlib import Path

DOMAIN = "assistive"
LOCALE_DIRECTORY = Path(__file__).parents[1] / "locale"
_CODES_BY_NAME = {"english": "en", "portuguese": "pt", "português": "pt", "spanish": "es", "español": "es"}


def N_(phrase: str) -> str:
    """Mark a phrase for translation, which happens when it is announced."""
    return phrase


def list_languages() -> list[str]:
    """Return the codes of the available languages."""
    paths = LOCALE_DIRECTORY.glob(f"*/LC_MESSAGES/{DOMAIN}.[mp]o")
    return sorted({"en", *(path.parts[-3] for path in paths)})


def find_language(name: str) -> str | None:
    """Return the language code for a name such as "pt", "pt-BR", "es_MX.UTF-8" or "Spanish"."""
    name, codes = name.strip().lower().partition(".")[0].replace("-", "_"), list_languages()
    candidates = (name, _CODES_BY_NAME.get(name), name.partition("_")[0])
    return next((code for form in candidates for code in codes if code.lower() == form), None)


def get_system_language() -> str:
    locales = next(filter(None, map(os.environ.get, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))), "")
    return next(filter(None, map(find_language, locales.split(":"))), "en")


@cache
def load_catalogue(language: str) -> gettext.NullTranslations:
    """Load the translations. A shipped .po file is compiled in memory, so no .mo file can be stale."""
    source = LOCALE_DIRECTORY / language / "LC_MESSAGES" / f"{DOMAIN}.po"
    if not source.exists():
        return gettext.translation(DOMAIN, LOCALE_DIRECTORY, [language], fallback=True)
    from babel.messages.mofile import write_mo
    from babel.messages.pofile import read_po

    write_mo(compiled := io.BytesIO(), read_po(io.BytesIO(source.read_bytes())))
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))


def translate(phrase: str) -> str:
    """Return `phrase` in the system's language. `Speaker.say` uses the wearer's language."""
    return load_catalogue(get_system_language()).gettext(phrase) if phrase else ""

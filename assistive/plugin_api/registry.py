"""Discovers the installed plugins. A package that fails to load is reported and skipped."""

from functools import cached_property
from importlib.metadata import entry_points
from typing import Any, Self

import pluggy

from assistive.plugin_api import hookspecs

ROLES = ("detectors", "classifiers", "feedback", "inputs", "sources")


class Registry:
    """The plugins of every package with an `assistive` entry point, and of any `extra` module."""

    def __init__(self, *extra: object) -> None:
        self.load_errors: dict[str, str] = {}
        """The error of each package that failed to load, by entry point."""
        self.stubs: dict[str, list[Any]] = {}  # By role, for the missing plugins of a forgiving profile.
        self._extra_modules = extra

    def afresh(self) -> Self:
        """Return a new registry with the same `extra` modules and no cached state."""
        return type(self)(*self._extra_modules)

    def __reduce__(self) -> tuple[type["Registry"], tuple[()]]:
        """Pickle as an empty registry: another process discovers the plugins itself, on demand."""
        return Registry, ()

    @cached_property
    def _manager(self) -> pluggy.PluginManager:
        manager = pluggy.PluginManager("assistive")
        manager.add_hookspecs(hookspecs)
        for entry in entry_points(group="assistive"):
            try:
                module = entry.load()
                supported = hookspecs.API_VERSION
                if (version := getattr(module, "ASSISTIVE_API", supported)) != supported:
                    raise ImportError(f"it needs API version {version}, and this release has {supported}")
                manager.register(module, entry.value)
            except (Exception, SystemExit) as error:
                self.load_errors[entry.value] = f"{type(error).__name__}: {error}"
        for module in self._extra_modules:
            manager.register(module)
        return manager

    def provided(self, role: str) -> list[Any]:
        """Return the combined results of the hook `assistive_<role>`."""
        plugins = list(self.stubs.get(role, ()))
        for hook in getattr(self._manager.hook, f"assistive_{role}").get_hookimpls():
            try:
                provided = list(hook.function() or ())
                if role in ROLES and not all(isinstance(getattr(p, "name", None), str) for p in provided):
                    raise TypeError(f"assistive_{role}() returned a class without a string `name`")
                plugins += provided
            except (Exception, SystemExit) as error:
                self.load_errors[hook.plugin_name] = f"{type(error).__name__}: {error}"
        return plugins

    def everything(self) -> dict[str, Any]:
        """Return the plugin classes of every role, by name."""
        return {name: plugin for role in ROLES for name, plugin in self.classes(role).items()}

    def why_missing(self) -> str:
        """Return a sentence for each package that failed to load, each preceded by a space."""
        return "".join(f" {entry} failed to load: {reason}." for entry, reason in self.load_errors.items())

    def classes(self, role: str) -> dict[str, Any]:
        """Return the plugin classes of `role`, such as "detectors", by name."""
        return {plugin.name: plugin for plugin in self.provided(role)}

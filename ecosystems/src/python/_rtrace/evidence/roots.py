"""Where a search for state starts: modules, what fixtures hold, and the process itself."""

from __future__ import annotations

import _locale
import os
import sys
from posix import getcwd
from types import ModuleType
from typing import Any

from . import code, native
from .reflection import namespace_of

PROCESS = "the process"
_module_dict = vars(ModuleType)["__dict__"].__get__


class Roots:
    def __init__(self, files: code.Files) -> None:
        self._files = files
        self._known: set[str] = set()
        # What the kernel and the C library keep for the process, and Python does not.
        self._settings = {"the working folder": "", "the locale": "", "the recursion limit": ""}
        self._runners: list[object] = []
        self._stashes: list[object] = []
        # The keys under which real modules have come into `sys.modules`.
        self.imported: set[int] = set()

    def add_modules(self, unfinished: list[str]) -> None:
        """Each module that is new in `sys.modules`, once it has run."""
        modules: dict[Any, Any] = sys.modules.copy()
        new = [(name, modules[name]) for name in modules.keys() - self._known]
        ready = []
        for name, module in new:
            is_module = type(name) is str and issubclass(type(module), ModuleType)
            names = _module_dict(module) if is_module else {}
            if namespace_of(names.get("__spec__")).get("name") == name:
                self.imported.add(native.key(name))
            if name not in unfinished:
                self._known.add(name)
                ready += [(name, module)] if is_module else []
        for name, module in ready:
            code.module_owners[name] = self._owner(module)
        # What two modules share is the first one's.
        for name, module in sorted(ready, key=lambda it: (code.module_owners[it[0]], it[0])):
            self.add_module(name, module)

    def forget(self, name: str) -> None:
        """A module of this name is being imported, perhaps not for the first time."""
        self._known.discard(name)

    def add_module(self, name: str, module: ModuleType) -> None:
        owner = code.module_owners[name] = self._owner(module)
        if owner != code.RUNNER:
            native.add_module(module, name, owner, name == "builtins")

    def _owner(self, module: ModuleType) -> int:
        file = _module_dict(module).get("__file__")
        return self._files.owner(file) if type(file) is str else code.LIBRARY

    def add_runners(self, value: object, title: str) -> None:
        """An object of the runner, on which the project may keep things of its own."""
        self._runners.append(value)
        native.hold(value, title, code.RUNNER)
        stash = getattr(getattr(value, "stash", None), "_storage", None)
        if native.hold(stash, "stash", code.PROJECT):
            self._stashes.append(stash)

    def of_process(self) -> tuple[object, ...]:
        """What any code may use without naming it."""
        try:
            self._settings["the working folder"] = getcwd()
        except OSError:
            self._settings["the working folder"] = ""
        self._settings["the locale"] = _locale.setlocale(_locale.LC_ALL)
        self._settings["the recursion limit"] = str(sys.getrecursionlimit())
        held = {
            PROCESS: self._settings,
            "sys.modules": sys.modules,
            "sys.path": sys.path,
            "sys.meta_path": sys.meta_path,
            "os.environ": _ENVIRONMENT,
        }
        for title, value in held.items():
            native.hold(value, title, code.LIBRARY)
        stashes = self._stashes if code.of_project(native.spellers("stash", False)) else ()
        return (*held.values(), *self._runners, *stashes)


_ENVIRONMENT = vars(os.environ).get("_data")

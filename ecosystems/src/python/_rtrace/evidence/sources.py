"""Notes which modules are loaded, and who imports them."""

from __future__ import annotations

import sys
from types import CodeType, FrameType, ModuleType
from typing import Any

from ..importer import absolute
from ..markers import mark
from . import code, native, reflection
from .effects import Effects
from .labels import Labels
from .loading import Loading
from .roots import Roots
from .run import Run
from .speech import READ

SUBCLASSES = "__subclasses__"


def _may_hand_it_on() -> bool:
    """For an import by name. `importlib.resources` only wants the folder of a package."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(("importlib.resources", "importlib._common", "importlib_resources")):
            return False
        if not module.startswith(("_rtrace", "importlib", "_frozen_importlib")):
            break
        frame = frame.f_back
    return bool(native.stack())


class Sources:
    def __init__(
        self, run: Run, roots: Roots, labels: Labels, effects: Effects, loading: Loading
    ) -> None:
        self._loading = loading
        self._run, self._roots, self._labels, self._effects = run, roots, labels, effects
        # The sources that have yet to run.
        self.loading: list[str] = []
        # Each source by the file name in its code, and the code of those that are still running.
        self.by_file: dict[str, str] = {}
        self._bodies: dict[str, CodeType] = {}
        # The holders of the imports that have added a subclass to a class of the project.
        self.subclassers: set[str] = set()

    def load_source(self, name: str, source: str) -> None:
        source = self._run.speech.sources[name] = absolute(source)
        self._run.speech.mark("load", source=source)
        if not self._run.scope.is_shared and source.endswith("/__init__.py"):
            self._run.speech.mark("share")
        elif self._run.scope.is_test_module or source.endswith("/conftest.py"):
            self._labels.test_files.add(source)
        self.loading.append(source)

    def load_package(self, name: str, package: str, *files: object) -> None:
        """With warm bytecode, the source is only looked at. It counts as read all the same."""
        self._run.speech.packages[name] = package
        if self._run.scope.id in self._run.speech.packages:
            if self._run.scope.id == name and self._run.scope.is_new("load"):
                self._run.speech.mark("load", package=package)
            self._run.scope.vouch(READ, *(absolute(it) for it in files if type(it) is str))

    def finish_source(self, name: str, module: ModuleType, namespace: dict[str, Any]) -> None:
        source = self._run.speech.sources[name]
        body = self._bodies.pop(source, None)
        if body is None:
            mark("gap", message="a loader ran a module in an unknown way, so use --detail kernel")
            return
        self._loading.note_module(name, source, body)
        for qualified, found in reflection.classes(body, namespace):
            if not reflection.is_plain(found):
                self._run.scope.inspections.add(((source, qualified, reflection.SHAPE), ()))
            if found is not None:
                reflection.homes[id(found)] = (name, qualified)
                self._run.extension.foreign_names += reflection.abstract_names(found)
                self._note_subclass(name, qualified, found)
        if sys.modules.get(name) is not module:
            self._roots.add_module(name, module)

    def _note_subclass(self, module: str, name: str, found: type) -> None:
        modules = {it for it, _ in reflection.bases(found)} - {module}
        if not modules.isdisjoint(self._run.speech.sources):
            title = f"the subclasses that {module} adds"
            self.subclassers.add(self._labels.whole(self._run.scopes, title))
            slot = f"{native.key(module):x}:{native.key(name):x}:1"
            self._effects.wrote(self._run.scope, slot, title, [SUBCLASSES])

    def note_import(self, names: list[str], importer: object = None) -> None:
        """With no importer, it was asked for by its name, and may be handed to any code."""
        speech = self._run.speech
        for name in names:
            if name in speech.sources or name in speech.packages:
                self._run.scope.imports.add((name, tuple(native.stack())))
            if name not in speech.sources:
                continue
            if type(importer) is str:
                if name in names[1:] and "." in name:
                    self._run.scope.names.add(f"{name.rpartition('.')[2]} (submodule)")
                if speech.sources.get(self._run.scope.id) == importer:
                    speech.importers.setdefault(name, set()).add(importer)
                if name in self._run.imports and self._run.imports[-1] in speech.sources:
                    # What this can import from it depends on how far it has run.
                    self._run.scope.names.add(f"{name.rpartition('.')[2]} (unfinished)")
            elif speech.sources[name] not in self._labels.test_files and _may_hand_it_on():
                speech.mark("named", names=f"{name.rpartition('.')[2]} (module)", shared="1")

    def note_exec(self, body: object) -> None:
        if not isinstance(body, CodeType):
            return
        file, source = body.co_filename, self.loading[-1] if self.loading else ""
        if source and file.rpartition("/")[2] == source.rpartition("/")[2]:
            self.loading[-1] = ""
            self.by_file[file], self._bodies[source] = source, body
            hooks = ",".join(str(it.co_firstlineno) for it in _hooks_in(body))
            if hooks:
                self._run.speech.mark("ran", source=source, lines=hooks)
        elif self._run.files.is_source(file):
            # It is no test module, so what it builds may serve any later test.
            self._run.speech.mark("share")
        elif file.startswith("<doctest "):
            self._run.scope.is_blind = True


def _hooks_in(body: CodeType) -> list[CodeType]:
    inner = [it for it in body.co_consts if isinstance(it, CodeType)]
    nested = [hook for it in inner if not it.co_flags & code.IS_FUNCTION for hook in _hooks_in(it)]
    return [it for it in inner if it.co_name.startswith(code.HOOKS)] + nested

"""What the extension asks of Python while the program runs."""

from __future__ import annotations

import re
import sys
from types import CodeType
from typing import Any

from . import code, dice, native, reflection
from .keys import Keys
from .run import Run

# A format or an `attrgetter` reads attributes that no instruction names.
_PATHS = {"format", "format_map", "attrgetter", "methodcaller", "Formatter", "basicConfig"}
_words = re.compile(r"[^\W\d]\w*").findall


class Callbacks:
    def __init__(self, run: Run, keys: Keys, sources: dict[str, str]) -> None:
        self._run, self._keys, self._sources = run, keys, sources
        for attribute in reflection.PROBED | dice.SEEDERS:
            native.probe_loaders(attribute)

    def classify(self, function: CodeType, number: int, namespace: Any) -> tuple[object, ...]:
        file, names = function.co_filename, function.co_names
        owner, source = self._run.files.owner(file), self._sources.get(file)
        owner = code.PROJECT if source else owner
        code.add(number, function, owner, type(namespace) is dict and namespace.get("__name__"))
        token: Any = owner == code.PACKAGE and code.package_of(file)
        if source and function.co_name != "<module>":
            token = (source, function.co_firstlineno)
        if token:
            self._run.speech.tokens[number] = token
        others, is_function = function.co_freevars, function.co_flags & code.IS_FUNCTION
        if owner == code.PROJECT:
            if is_function and type(namespace) is dict:
                self._keys.follow_registries(number, function, namespace)
            if not _PATHS.isdisjoint(names):
                texts = (it for it in function.co_consts if type(it) is str and len(it) < 200)
                others += tuple(_words(" ".join(texts)))
        is_class_body = not is_function and function.co_name != "<module>"
        others = others if owner >= code.LIBRARY else ()
        is_hook = owner == code.PACKAGE and function.co_name.startswith(code.HOOKS)
        return owner, token or None, is_class_body, is_hook, function.co_code, names, others

    def probe(self, number: int, is_last: bool) -> None:
        """A probed function is returning."""
        frame = sys._getframe(1)
        is_reflective = not reflection.PROBED.isdisjoint(frame.f_code.co_names)
        found = list(reflection.probed(number, frame)) if is_reflective else []
        may_seed = not dice.SEEDERS.isdisjoint(frame.f_code.co_names)
        if may_seed:
            dice.note(frame, is_last)
        if self._keys.names_in(number):
            self._keys.note(self._run.scope, number, None if is_last else frame.f_locals)
        elif not found and not may_seed:
            native.stop_probing(number)
        for value, attribute in found:
            self._note_inspection(... if is_last else value, attribute)

    def inspect(self, value: object, attribute: str) -> None:
        frame = sys._getframe(1)
        is_runners = self._run.files.owner(frame.f_code.co_filename) == code.RUNNER
        is_search = frame.f_globals.get("__name__") == code.SEARCHER
        if not (is_runners or is_search or reflection.is_copier(frame, attribute)):
            self._note_inspection(value, attribute)

    def _note_inspection(self, value: object, attribute: str) -> None:
        part = reflection.DOCS if attribute == "__doc__" else reflection.SHAPE
        stack, sources = tuple(native.stack()), self._run.speech.sources
        if value is ...:
            # An installed package that is being imported has been handed nothing of the project.
            if not self._run.imports or self._run.imports[-1] in sources:
                self._run.scope.inspections.add((("", "", part), stack))
            return
        for module, name in reflection.definitions(value):
            if type(module) is str and module in sources and "<" not in name:
                self._run.scope.inspections.add(((sources[module], name, part), stack))

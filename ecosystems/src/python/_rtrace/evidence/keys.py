"""Learns by which keys a scope uses a mapping, so that it inherits from those items alone.

The keys are read from a function's locals as it returns.
"""

from __future__ import annotations

from types import CodeType
from typing import Any

from . import code, native
from .scope import Scope
from .shapes import Key, shape_of

_VAGUE = 2
_MISSING = object()


class Keys:
    def __init__(self) -> None:
        # The names whose keys are followed, each with the last scope that began before that.
        self._followed: dict[str, int] = {}
        self._names: dict[int, list[str]] = {}
        # Whether a mapping that is written in Python keeps its items under the given keys.
        self._keeps_keys: dict[str, bool] = {}
        self._has_text_keys: set[str] = set()
        self.latest_scope = 0

    def follow(self, name: str) -> None:
        if name not in self._followed:
            self._followed[name] = self.latest_scope
            self._names.clear()
            native.probe_loaders(name)

    def follow_registries(self, number: int, function: CodeType, namespace: Any) -> None:
        """To start before the first change lets a later run tell who looks up a new key."""
        for name in function.co_names:
            if type(namespace.get(name)) in (dict, set) and name not in self._followed:
                shape = shape_of(number)
                if shape.fills(name) and shape.keys(name):
                    self.follow(name)

    def names_in(self, number: int) -> list[str]:
        """The followed names that this code uses only by key."""
        names = self._names.get(number)
        if names is None:
            function = code.codes[number]
            spelled = self._followed.keys() & (function.co_names + function.co_freevars)
            names = self._names[number] = [it for it in spelled if shape_of(number).keys(it)]
        return names

    def note(self, scope: Scope, number: int, variables: Any) -> None:
        """With no variables, the function has been called too often to follow."""
        for name in self.names_in(number):
            keys = scope.keys.setdefault(name, set())
            for spelled in shape_of(number).keys(name) or () if keys is not None else ():
                value = _MISSING if variables is None else _value(spelled, variables)
                key = native.key(value)
                if variables is None or key & _VAGUE:
                    scope.keys[name] = None
                elif value is not _MISSING and keys is not None:
                    keys.add(key)
                    if type(value) is str:
                        self._has_text_keys.add(name)

    def open_gates(self, scope: Scope, looked_up: set[str]) -> None:
        scope.gated = set()
        for name, keys in scope.keys.items():
            if keys is None or name in looked_up or self._followed[name] >= scope.serial:
                continue
            if are_by_key(name, native.spellers(name, False)):
                scope.gated.add(name)
                # Text is often folded or encoded on its way in.
                passes = self._keeps_keys.get(name, False) and name not in self._has_text_keys
                for key in keys or (0,):
                    native.gate(name, key, passes)

    def note_item_of_wrapper(self, scope: Scope, name: str, key: int) -> None:
        if name in scope.gated:
            is_kept = key in (scope.keys[name] or ())
            self._keeps_keys[name] = is_kept and self._keeps_keys.get(name, True)


def are_by_key(name: str, numbers: Any) -> bool:
    return all(it in code.codes and shape_of(it).keys(name) is not None for it in numbers)


def _value(key: Key, variables: Any) -> object:
    if isinstance(key, str):
        return variables.get(key, _MISSING)
    if isinstance(key, list):
        return key[0]
    parts = tuple(_value(part, variables) for part in key)
    return _MISSING if any(part is _MISSING for part in parts) else parts

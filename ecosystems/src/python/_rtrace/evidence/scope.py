"""What Python keeps on one open scope. The extension has the calls."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import count
from typing import Any, Tuple

# The code that was running, by number.
Stack = Tuple[int, ...]

_serials = count(1)


class Scope:
    def __init__(self, kind: str = "", id: str = "", unit: str = "", *, is_shared: bool) -> None:
        self.kind, self.id, self.unit, self.is_shared = kind, id, unit, is_shared
        self.serial = next(_serials)
        # It imports the standard library, whose own setting up is nobody's doing.
        self.is_quiet = False
        self.is_blind = False
        # So far, all its effect lies in what the project's names stand for.
        self.is_settled = True
        # It imports a test module, or another module of the project for a test or a fixture.
        self.is_test_module = self.is_lazy = False
        # The paths for each verb and stack: all of them, and those that are still to be said.
        self.accesses: dict[tuple[str, Stack], set[str]] = {}
        self.new_accesses: dict[str, set[str]] = {}
        self.imports: set[tuple[str, Stack]] = set()
        # A source, the name of something in it, and the part of that which was looked at.
        self.inspections: set[tuple[tuple[str, str, str], Stack]] = set()
        # Names that the runner looks up for it.
        self.names: set[str] = set()
        # The keys that were used with each name, or None if they are not all known.
        self.keys: dict[str, set[int] | None] = {}
        self.gated: set[str] = set()
        # What it was handed, and the fixtures that it uses.
        self.held: list[object] = []
        self.fixtures: set[tuple[str, str]] = set()
        # The labels in its reach, each with the name that led there.
        self.labels: set[tuple[int, str | None]] = set()
        # The slots that it has changed, and those changes that others may notice.
        self.slots: list[tuple[int, int]] = []
        self.written: dict[tuple[int, int], Any] = {}
        # The same for the project's caches that it has filled, each with the functions that would.
        self.filled: list[tuple[Any, str | None, frozenset[int]]] = []
        self.effects: list[str] = []
        self.fillers: set[int] = set()
        self.said: set[Hashable] = set()

    def vouch(self, verb: str, *paths: str) -> None:
        self.new_accesses.setdefault(verb, set()).update(paths)

    def is_new(self, statement: Hashable) -> bool:
        is_new = statement not in self.said
        self.said.add(statement)
        return is_new

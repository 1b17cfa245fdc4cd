"""Which tests each test says it needs, in the marks of pytest-dependency, -order and -depends.

Where a name could mean several tests, it means them all.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import pytest

_SCOPES: dict[str, Any] = {
    "session": pytest.Session,
    "package": pytest.Package,
    "module": pytest.Module,
    "class": pytest.Class,
}


def _labels(value: object) -> list[str]:
    values = value if isinstance(value, (list, tuple, set, frozenset)) else [value]
    return [it for it in values if isinstance(it, str)]


def _paths(item: pytest.Item) -> set[str]:
    """Its ID with and without parameters, and those of its class and file."""
    file, _, rest = item.nodeid.partition("::")
    parts = [file, *rest.partition("[")[0].split("::")]
    return {item.nodeid, *("::".join(parts[: end + 1]) for end in range(len(parts)))}


def _endings(path: str) -> Iterator[tuple[str, str]]:
    """Each way to cut it into a start and a label."""
    yield "", path
    for at, sign in enumerate(path.partition("[")[0]):
        if sign in "/:":
            yield path[: at + 1], path[at + 1 :]


class Needs:
    def __init__(self, items: list[pytest.Item]) -> None:
        self._items = items
        self._needs: dict[int, dict[int, pytest.Item]] = {}
        # For each label, the tests that it can mean, with the start of their ID that it leaves out.
        self._named: dict[str, list[tuple[str, pytest.Item]]] | None = None
        self._has_positions = False
        for item in items:
            for mark in item.iter_markers():
                self._read(item, mark)

    def _read(self, item: pytest.Item, mark: pytest.Mark) -> None:
        given = mark.kwargs
        if mark.name == "dependency":
            self._depend(item, given.get("depends"), given.get("scope", "module"))
        elif mark.name == "depends":
            self._add(item, self._near(item, given.get("on")))
        elif mark.name in ("order", "run"):
            self._add(item, self._near(item, given.get("after")))
            for later in self._near(item, given.get("before")):
                self._add(later, [item])
            self._has_positions |= bool(mark.args) or "index" in given or "order" in given

    def _find(self, labels: object) -> Iterator[tuple[str, pytest.Item]]:
        for label in _labels(labels):
            if self._named is None:
                self._named = self._index()
            yield from self._named.get(label, ())

    def _index(self) -> dict[str, list[tuple[str, pytest.Item]]]:
        named: dict[str, list[tuple[str, pytest.Item]]] = {}
        for item in self._items:
            names = [ending for path in _paths(item) for ending in _endings(path)]
            for mark in item.iter_markers():
                if mark.name in ("dependency", "depends"):
                    names += [("", name) for name in _labels(mark.kwargs.get("name"))]
            for start, label in names:
                named.setdefault(label, []).append((start, item))
        return named

    def _near(self, item: pytest.Item, labels: object) -> list[pytest.Item]:
        return [other for start, other in self._find(labels) if item.nodeid.startswith(start)]

    def _depend(self, item: pytest.Item, labels: object, scope: object) -> None:
        kind = _SCOPES.get(str(scope), pytest.Session)
        within = item.getparent(kind)
        self._add(item, (it for _, it in self._find(labels) if it.getparent(kind) is within))

    def _add(self, item: pytest.Item, others: Iterable[pytest.Item]) -> None:
        for other in others:
            if other is not item:
                self._needs.setdefault(id(item), {})[id(other)] = other

    def follow_calls(self) -> None:
        """pytest-dependency also lets a test or a fixture name its needs as it runs."""
        manager: Any = getattr(sys.modules.get("pytest_dependency"), "DependencyManager", None)
        plain = getattr(manager, "checkDepend", None)

        def check(checker: Any, labels: object, item: pytest.Item) -> Any:
            __tracebackhide__ = True
            self._depend(item, labels, getattr(checker, "scope", "module"))
            return plain(checker, labels, item)  # type: ignore[misc]

        if plain:
            manager.checkDepend = check

    def of(self, item: pytest.Item) -> list[pytest.Item]:
        return list(self._needs.get(id(item), {}).values())

    def closure(self, items: list[pytest.Item]) -> set[int]:
        """The `id` of each of these tests, and of all that they need in turn."""
        found, pending = set(), list(items)
        while pending:
            item = pending.pop()
            if id(item) not in found:
                found.add(id(item))
                pending += self.of(item)
        return found

    def keep_order(self, items: list[pytest.Item], better: list[pytest.Item]) -> list[pytest.Item]:
        """The better order, in which the tests that need or are needed keep theirs."""
        if self._has_positions:
            return items
        tied = {key for item, needs in self._needs.items() for key in (item, *needs)}
        in_turn = (item for item in items if id(item) in tied)
        return [next(in_turn) if id(item) in tied else item for item in better]

"""Tells a change that only fills a cache from one that hands something over.

A later test that goes through the same function would fill the cache itself. So it needs no
earlier test, and depends only on what ran beneath that function.
"""

from __future__ import annotations

from typing import NamedTuple

from . import code, native
from .changes import (
    IS_ATTRIBUTE,
    IS_EMPTY,
    IS_HOLLOW,
    IS_IN_ROOT,
    IS_ITEM,
    WAS_EMPTY,
    Change,
    loaders,
    storers,
)
from .shapes import shape_of

_LAZY = ("__get__", "__getattr__", "__getattribute__")


class Fill(NamedTuple):
    fillers: frozenset[int]
    # A test must run one of these to fill it itself. With none, to name it is enough.
    guards: frozenset[int]


class Calls:
    """Who has called whom in the scope."""

    def __init__(self, test_files: set[str]) -> None:
        self._test_files = test_files
        self._callees: dict[int, list[int]] = {}
        self._callers: dict[int, list[int]] = {}
        self.lookups = native.lookups()
        self._beneath_project: set[int] | None = None
        for caller, callee in native.calls():
            if caller >= 0:
                self._callees.setdefault(caller, []).append(callee)
                self._callers.setdefault(callee, []).append(caller)

    def beneath(self, numbers: frozenset[int]) -> set[int]:
        return _closure(numbers, self._callees)

    def is_frameworks(self, change: Change) -> bool:
        """Whether installed code made it with no call from the project, as it sets a test up."""
        if self._beneath_project is None:
            self._beneath_project = self.beneath(frozenset(code.of_project(set(self._callees))))
        writers = change.writers()
        is_installed = all(code.owners.get(it, code.PROJECT) != code.PROJECT for it in writers)
        return bool(writers) and is_installed and writers.isdisjoint(self._beneath_project)

    def names_in(self, numbers: set[int]) -> set[str]:
        """All that this code spells or looks up. A cache of `functools` goes by its number."""
        names = {name for name, by, *_ in self.lookups if by in numbers}
        for number in numbers:
            function = code.codes.get(number)
            names.update(function.co_names + function.co_freevars if function else [str(number)])
        return names

    def callees(self, number: int) -> list[int]:
        return self._callees.get(number, [])

    def fill_of(self, change: Change, name: str) -> Fill | None:
        """`name` is the one by which code holds the mapping or the attribute."""
        if change.flags & IS_EMPTY:
            return None
        if change.flags & IS_ITEM:
            fill = self._item(name, change.flags) if change.flags & WAS_EMPTY else None
        elif change.flags & (IS_ATTRIBUTE | WAS_EMPTY):
            fill = self._lazy(change, name) or self._guarded(change, name)
        else:
            fill = None
        within = native.attributes_within(change.node, change.key, False) if fill else set()
        if not fill or not self.is_pure(fill.fillers, within):
            return None
        return fill._replace(guards=frozenset()) if self.is_frameworks(change) else fill

    def _item(self, name: str, flags: int) -> Fill | None:
        users = loaders(name)
        writers = {it for it in users if it in code.codes and shape_of(it).fills(name)}
        if writers and flags & IS_HOLLOW:
            # As with `setdefault(key, [])`, of which nothing is left but the list.
            return Fill(frozenset(), frozenset(writers))
        memos = {
            it
            for it in writers
            if shape_of(it).memoises(name, by_all_arguments=code.owners[it] == code.PROJECT)
        }
        # Names repeat across packages, so another of theirs that writes may mean another mapping.
        is_sure = memos and not code.of_project(writers - memos)
        return Fill(frozenset(memos), frozenset(memos)) if is_sure else None

    def _lazy(self, change: Change, name: str) -> Fill | None:
        """An attribute that works itself out when it is first read."""
        stores = storers(name)
        writers = stores | set(native.openers(change.node))
        lazy = {it for it in writers if it in code.codes and code.codes[it].co_name in _LAZY}
        own = set(native.which_ran(code.named.get(name, [])))
        own = {it for it in own if not lazy.isdisjoint(self._callers.get(it, ()))}
        # The project may store into an object of its own what has the name of a package's property.
        if own and not code.of_project(own):
            return Fill(frozenset(own), frozenset())
        # Installed code also opens objects to clear or to copy them.
        others = writers - lazy if code.of_project(lazy) else writers & stores - lazy
        if not lazy or code.of_project(others) or (stores - lazy and not own):
            return None
        is_new = change.flags & WAS_EMPTY or not code.of_project(lazy)
        return Fill(frozenset(own or lazy), frozenset()) if is_new else None

    def _guarded(self, change: Change, name: str) -> Fill | None:
        """An attribute that is set once, by a function that runs only if it has not been."""
        stores, loads = storers(name), loaders(name)
        if not change.flags & IS_ATTRIBUTE:
            # The cell of a closure.
            stores = loads
        if not stores or not stores <= code.codes.keys():
            return None
        is_projects = bool(code.of_project(stores))
        if is_projects and not change.flags & WAS_EMPTY:
            return None
        is_strict = is_projects or not change.flags & WAS_EMPTY
        if any(shape_of(it).suspends or (is_strict and shape_of(it).arguments) for it in stores):
            return None
        near = stores.union(*(self._callers.get(it, ()) for it in stores))
        return Fill(frozenset(stores), frozenset(near & loads)) if near & loads else None

    def is_pure(self, fillers: frozenset[int], within: set[tuple[str | None, bool]]) -> bool:
        """Whether the rest of the scope cannot have shaped the value, before or afterwards."""
        beneath = self.beneath(fillers)
        own = code.of_project(beneath)
        is_projects = any(code.of_project({it, *self.callees(it)}) for it in fillers)
        if is_projects and self._is_patched(own, beneath):
            return False
        for name, is_container in within:
            if name is None:
                callers = {it for filler in fillers for it in self._callers.get(filler, ())}
                users = _closure(frozenset(callers), self._callers) if is_projects else callers
            elif not is_projects:
                # Names repeat, so only a setter that the project has called itself counts.
                setters = storers(name) - beneath
                if any(code.of_project(set(self._callers.get(it, ()))) for it in setters):
                    return False
                continue
            elif code.of_project(storers(name)) - beneath:
                return False
            else:
                users = loaders(name) if is_container else set()
            if any(shape_of(it).mutates for it in code.of_project(users) - beneath):
                return False
        return True

    def _is_patched(self, own: set[int], beneath: set[int]) -> bool:
        """A patch that is taken back leaves no other trace."""
        names = {name for it in own for name in code.codes[it].co_names}
        if loaders("putenv") and names & {"environ", "getenv"}:
            return True
        for name, by, is_store, _ in self.lookups:
            if is_store and name in names and not name.startswith("__") and by not in beneath:
                return True
        return any(self._is_in_test(it) for name in names for it in storers(name) - own)

    def _is_in_test(self, number: int) -> bool:
        function = code.codes.get(number)
        is_function = function is not None and function.co_flags & code.IS_FUNCTION
        return bool(function and is_function and function.co_filename in self._test_files)


def is_dropped_property(change: Change) -> bool:
    """Installed code has taken it out of an object's `__dict__`, to have it worked out again."""
    flags = change.flags & (IS_EMPTY | IS_ATTRIBUTE | IS_IN_ROOT)
    if flags != IS_EMPTY | IS_ATTRIBUTE:
        return False
    openers = set(native.openers(change.node))
    is_property = any(
        code.owners[it] == code.PACKAGE for it in code.named.get(change.name or "", ())
    )
    return not code.of_project(openers) and (
        is_property or bool(openers and not storers(change.name))
    )


def _closure(starts: frozenset[int], edges: dict[int, list[int]]) -> set[int]:
    found, pending = set(starts), list(starts)
    while pending:
        for number in edges.get(pending.pop(), ()):
            if number not in found:
                found.add(number)
                pending.append(number)
    return found

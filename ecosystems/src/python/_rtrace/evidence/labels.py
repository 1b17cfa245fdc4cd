"""Each changed slot gets a label, which says what a test that reaches the slot inherits."""

from __future__ import annotations

from itertools import count

from . import code, native
from .changes import (
    IS_ATTRIBUTE,
    IS_EMPTY,
    IS_ITEM,
    IS_MODULE,
    IS_PROJECTS,
    Change,
    is_noise,
    is_stamp,
    loaders,
    reads_number,
)
from .keys import Keys, are_by_key
from .memos import Calls, Fill, is_dropped_property
from .roots import PROCESS
from .scope import Scope
from .speech import Speech

_FIXTURES = ("fixture", "class")


class Label:
    def __init__(self, scopes: list[Scope]) -> None:
        self.writer = scopes[-1].serial
        # Whoever uses this fixture, or imports one of these modules, sets the slot up for itself.
        self.fixture = (scopes[-1].kind, scopes[-1].id)
        self.modules = {it.id for it in scopes if it.kind == "module"}
        self.is_binding = False
        # The collector's names for all that the writer depends on, and for what filled a cache.
        self.whole = ""
        self.memo = ""
        # None unless it is a cache. With no guards, any reader would fill it.
        self.guards: list[int] | None = None
        # It is the bookkeeping of the mapping of this name.
        self.wrapper: str | None = None
        # It is a counter of this name, which most code only numbers objects by.
        self.stamp: str | None = None


class Labels:
    def __init__(self, speech: Speech, keys: Keys, files: code.Files) -> None:
        self._files = files
        self._speech, self._keys = speech, keys
        self._all: list[Label] = [Label([Scope(is_shared=True)])]
        self._names = map(str, count(1))
        # For each slot that a fixture or an open scope has changed: its value and label before.
        self._originals: dict[tuple[int, int], tuple[int, int, Scope]] = {}
        self._cached_slots: set[tuple[int, int]] = set()
        # For each cache of `functools`, the label of each key.
        self._caches: dict[int, dict[int, int]] = {}
        # The holders that have been named in the current call of `take`.
        self._wholes: dict[str, str] = {}
        # What a fixture outside any test has changed needs the next test to be set up again.
        self._without_test: list[str] = []
        self.test_files: set[str] = set()
        self.stamps: set[str] = set()

    def take(self, scopes: list[Scope], changes: list[Change]) -> None:
        scope, calls, self._wholes = scopes[-1], None, {}
        fills: dict[Fill, list[Change]] = {}
        for change in changes:
            if self._is_taken_back(scope, change) or not scope.kind or scope.is_quiet:
                continue
            known = self._originals.get(change.slot)
            if not known or not (known[2] is scope or known[2].kind in _FIXTURES):
                self._originals[change.slot] = (change.before, change.label, scope)
                scope.slots.append(change.slot)
            is_cached = change.slot in self._cached_slots or is_dropped_property(change)
            if change.flags & IS_EMPTY and is_cached:
                self._cached_slots.discard(change.slot)
                _mark(change, 0)
            elif scope.is_blind or change.root == PROCESS or not is_noise(change):
                calls = calls or Calls(self.test_files)
                name = self._name_of_holder(scope, change)
                fill = calls.fill_of(change, name) if name and not scope.is_blind else None
                if fill:
                    fills.setdefault(fill, []).append(change)
                    if change.flags & IS_PROJECTS and code.of_project(set(fill.guards)):
                        scope.filled.append((change, name, fill.guards))
                elif not scope.is_blind and calls.is_frameworks(change):
                    # What an earlier test left in there is gone only if all of it was replaced.
                    _mark(change, 0 if change.flags & IS_ATTRIBUTE else change.label)
                else:
                    self._hand_over(scopes, change, name)
        filled = self._take_caches(scope)
        if fills or filled:
            calls = calls or Calls(self.test_files)
            scope.fillers.update(filled, *(fill.fillers for fill in fills))
            for fill, slots in fills.items():
                label = self._fill(scopes, calls, fill, slots[0].title)
                for change in slots:
                    self._cached_slots.add(change.slot)
                    is_empty = not self._all[label].memo and not fill.guards
                    _mark(change, 0 if is_empty else label)
            for cache, keys in filled.items():
                self._fill_cache(scopes, calls, cache, keys)

    def _is_taken_back(self, scope: Scope, change: Change) -> bool:
        value, label, writer = self._originals.get(change.slot, (None, 0, scope))
        if value != change.after or not (writer is scope or writer.kind in _FIXTURES):
            return False
        del self._originals[change.slot]
        scope.written.pop(change.slot, None)
        _mark(change, label)
        return True

    def _name_of_holder(self, scope: Scope, change: Change) -> str | None:
        for name in (change.wrapper, change.name if change.flags & IS_ITEM else None):
            users = loaders(name)
            if name and users and are_by_key(name, users):
                self._keys.follow(name)
                if (
                    name == change.wrapper
                    and change.flags & IS_ITEM
                    and not change.flags & IS_EMPTY
                ):
                    self._keys.note_item_of_wrapper(scope, name, change.key)
                return name
        return change.name

    def _new(self, label: Label) -> int:
        self._all.append(label)
        return len(self._all) - 1

    def whole(self, scopes: list[Scope], title: str) -> str:
        """Names a holder that carries all that the open scopes depend on."""
        name = self._wholes.get(title)
        if name is None:
            name = self._wholes[title] = next(self._names)
            self._speech.keep_whole(name, title)
            if scopes[-1].kind in _FIXTURES and len(scopes) == 2:
                self._without_test.append(name)
        return name

    def begin_test(self) -> None:
        while self._without_test:
            self._speech.keep_whole(self._without_test.pop(), "")

    def _hand_over(self, scopes: list[Scope], change: Change, name: str | None) -> None:
        scope, label = scopes[-1], Label(scopes)
        label.whole = self.whole(scopes, change.title)
        label.is_binding = bool(change.flags & IS_MODULE) and scope.kind == "module"
        if name != change.name and not change.flags & IS_ITEM:
            label.wrapper = name
        else:
            scope.written[change.slot] = change, name
        if change.name and is_stamp(change):
            label.stamp = change.name
            self.stamps.add(change.name)
        self._cached_slots.discard(change.slot)
        # What only imports have done is on the floor.
        number = 0 if all(it.is_shared for it in scopes) else self._new(label)
        _mark(change, number)
        # A cache that this scope fills may have read it.
        scope.labels.add((number, change.name))

    def _take_caches(self, scope: Scope) -> dict[int, list[int]]:
        """Notes the hits, and returns the keys that were filled."""
        filled: dict[int, list[int]] = {}
        for cache, key, is_fill in native.cache_calls():
            labels = self._caches.get(cache)
            if is_fill:
                if scope.kind and scope.is_new((cache, key)):
                    filled.setdefault(cache, []).append(key)
            elif labels:
                found = (labels.get(key), labels.get(0)) if key else labels.values()
                scope.labels.update((label, f"{cache}") for label in found if label)
        return filled

    def _fill(self, scopes: list[Scope], calls: Calls, fill: Fill, title: str) -> int:
        scope, label = scopes[-1], Label(scopes)
        label.guards = list(fill.guards)
        beneath = calls.beneath(fill.fillers)
        names = calls.names_in(beneath)
        inherited = {
            self._holder(self._all[it]) for it, name in scope.labels if it > 0 and name in names
        }
        name = next(self._names)
        filler = min(map(code.title, fill.fillers & code.codes.keys()), default=title)
        looked_up = self._files.own_names(it for it in calls.lookups if it[1] in beneath)
        inherited.discard("")
        if self._speech.keep_beneath(
            name, filler, scope, fill.fillers, beneath, inherited, looked_up
        ):
            label.memo = name
        if fill.guards:
            label.whole = self.whole(scopes, title)
        return self._new(label)

    def _fill_cache(self, scopes: list[Scope], calls: Calls, cache: int, keys: list[int]) -> None:
        callees = [it for it in calls.callees(cache) if it in code.codes]
        title = code.title(callees[0]) if callees else "a cached function"
        fillers, labels = frozenset([cache]), self._caches.setdefault(cache, {})
        if not scopes[-1].is_blind and calls.is_pure(
            fillers, native.attributes_within(cache, 0, True)
        ):
            number = self._fill(scopes, calls, Fill(fillers, frozenset()), title)
        else:
            label = Label(scopes)
            label.whole = self.whole(scopes, title)
            number = self._new(label)
            place = native.key(title.rpartition(":")[0])
            change = Change(0, 4, None, None, title, 0, 0, place, 0, 0, 0)
            for function in code.of_project(set(callees)):
                scopes[-1].written[cache, function] = (change, code.codes[function].co_name)
        holder = self._holder(self._all[number])
        for key in keys:
            # Entries whose keys cannot be told apart share a label.
            earlier = self._holder(self._all[labels.get(0, 0)]) if not key else ""
            if holder and earlier:
                self._speech.inherit({earlier}, into=holder)
            if holder or key:
                labels[key] = number if holder else 0

    def _holder(self, label: Label) -> str:
        if label.stamp and not reads_number(label.stamp):
            return ""
        if label.guards is None or (label.guards and not native.which_ran(label.guards)):
            return label.whole
        return label.memo

    def inherited(self, scopes: list[Scope], sources: set[str]) -> set[str]:
        """The holders that the innermost scope depends on. It ran code in `sources`."""
        scope, outer = scopes[-1], {it.serial for it in scopes[:-1]}
        holders, imported = set(), {name for name, _ in scope.imports}
        for number, name in scope.labels:
            label = self._all[number] if number > 0 else None
            if label is None or label.writer == scope.serial or label.wrapper in scope.gated:
                continue
            # A test's patches are in force while it imports, and count only if they are named.
            if label.writer in outer and (str(name).startswith("__") or not loaders(name)):
                continue
            holder = self._holder(label)
            if holder == label.whole and label.modules:
                is_own = not imported.isdisjoint(label.modules)
                if is_own or (label.is_binding and self._speech.imports(sources, label.modules)):
                    continue
            if holder != label.whole or label.fixture not in scope.fixtures:
                holders.add(holder)
        return holders - {""}

    def end(self, scope: Scope) -> None:
        if scope.kind not in _FIXTURES:
            for slot in scope.slots:
                if self._originals.get(slot, (0, 0, None))[2] is scope:
                    del self._originals[slot]


def _mark(change: Change, label: int) -> None:
    native.mark(change.node, change.key, label, bool(change.flags & IS_ITEM))

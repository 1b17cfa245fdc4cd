"""What a scope leaves behind, so that a selected run can be held against the recording."""

from __future__ import annotations

from .. import selection
from . import code, native
from .changes import HAS_NEW_KEY, IS_IN_ROOT, IS_ITEM, IS_PROJECTS, IS_VAGUE, Change, is_stamp
from .scope import Scope
from .speech import Speech

# A key or a value may be a password, so an index keeps too little of its hash to confirm a guess.
_STORED_KEY, _STORED_VALUE = 0xFFFFF, 0xFFFF


def key_name(name: str, key: int | None = None) -> str:
    """What a scope is said to look up when it uses a mapping by one key, or by keys alone."""
    return f"{name}[{'' if key is None else key & _STORED_KEY}]"


def stamp_name(name: str) -> str:
    """What a scope is said to look up when it only numbers and sorts objects by a counter."""
    return f"{name} (stamp)"


class Effects:
    def __init__(self, speech: Speech, foreign_names: set[str], root: str) -> None:
        self._speech, self._foreign_names, self._root = speech, foreign_names, root
        self._report = selection.Report()
        # A negative label counts back through these.
        self._slots = selection.slots_of_skipped_tests()
        for label, slot in enumerate(self._slots, 1):
            place, key, is_item = slot.split(":")
            native.expect(int(place, 16), int(key, 16), -label, is_item == "1")

    def say(self, scope: Scope) -> None:
        for change, name in scope.written.values():
            is_unknown = change.flags & IS_VAGUE and change.flags & IS_PROJECTS
            fields = {} if is_unknown else {"value": f"{change.value >> 8 & _STORED_VALUE:x}"}
            self._changed(scope, change, name, fields)
        # Code that goes round the function can tell that the cache is no longer empty.
        for change, name, guards in scope.filled:
            fillers = "\n".join(sorted(map(self._place, code.of_project(set(guards)))))
            self._changed(scope, change, name, {"value": "filled", "fillers": fillers})
        for label in {label for label, _ in scope.labels if label < 0}:
            self._report.add("reached", scope, slot=self._slots[-label - 1])

    def _place(self, number: int) -> str:
        it = code.codes[number]
        return f"{it.co_firstlineno} {it.co_name} {it.co_filename.removeprefix(self._root)}"

    def _changed(
        self, scope: Scope, change: Change, name: str | None, fields: dict[str, str]
    ) -> None:
        is_by_key = name is not None and change.flags & IS_ITEM and name in scope.gated
        # Nobody else has such a key to look up.
        if is_by_key and change.flags & HAS_NEW_KEY:
            return
        key = change.key & _STORED_KEY if change.flags & IS_ITEM else change.key
        key = 1 if key & 1 else key
        slot = f"{change.place:x}:{key:x}:{int(bool(change.flags & IS_ITEM))}"
        if "fillers" in fields:
            slot = f"filled {slot}"
        is_named = not change.node or "fillers" in fields
        names = [name] if name and is_named else self._ways_in(change)
        if name and is_by_key and not change.key & 1:
            fields.update(unless=key_name(name), despite=key_name(name, change.key))
        elif change.name and is_stamp(change):
            fields.update(unless=stamp_name(change.name))
        self.wrote(scope, slot, change.title, names, **fields)

    def wrote(self, scope: Scope, slot: str, title: str, names: list[str], **fields: str) -> None:
        """With no names, any test may reach the slot."""
        if scope.is_new(slot):
            scope.effects.append(slot)
            fields.update(slot=slot, holder=title, names="\0".join(names))
            self._speech.mark("wrote", **fields)
            self._report.add("wrote", scope, **fields)

    def _ways_in(self, change: Change) -> list[str]:
        ways = native.ways_in(change.node, change.name if change.flags & IS_IN_ROOT else None)
        names = set()
        for name, owner, is_in_class in ways:
            if not name or owner != code.PROJECT or name.startswith("__"):
                return []
            if is_in_class and name in self._foreign_names:
                return []
            names.add(name)
        return sorted(names)

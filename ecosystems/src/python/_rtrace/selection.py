"""The list of tests to skip, from `rtrace select -- CMD`."""

from __future__ import annotations

import contextlib
import os
import zlib
from io import FileIO
from time import sleep

from .markers import encode, spell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Hashable, Sequence
    from typing import Any, TypeVar

    _Test = TypeVar("_Test")

VARIABLE = "RTRACE_SELECTION"
NOT_CHECKED = "rtrace: the coverage threshold was not checked, since tests were left out"
# In seconds.
_PATIENCE = 300
_list = "selection"


def _file(name: str) -> str:
    folder = "" if os.environ.get("RTRACE_TEST") else os.environ.get(VARIABLE)
    return os.path.join(folder, name) if folder else ""


def note_left_out() -> None:
    """Tells the programs that check the whole suite afterwards."""
    with contextlib.suppress(OSError):
        open(_file("left-out"), "ab").close()


def has_left_out() -> bool:
    return os.path.exists(_file("left-out"))


def is_watched() -> bool:
    """Whether rtrace wants to hear what the selected tests leave behind."""
    return os.path.exists(_file("slots"))


def is_asking() -> bool:
    """Whether rtrace may spare more tests once it knows what the imports have come to."""
    return os.path.exists(_file("asks"))


def ask(markers: list[bytes]) -> None:
    """With no answer, the first list holds, which is the longer one."""
    global _list
    name = f"loaded-{os.urandom(8).hex()}"
    with contextlib.suppress(OSError):
        with FileIO(_file(name), "w") as file:
            file.write(b"\0".join(markers))
        os.rename(_file(name), _file(f"{name}.request"))
        for _ in range(_PATIENCE * 200):
            if os.path.exists(_file(f"{name}.answer")):
                _list = f"{name}.answer"
            if _list != "selection" or not is_asking():
                return
            sleep(0.005)


def slots_of_skipped_tests() -> list[str]:
    try:
        with open(_file("slots"), "rb") as file:
            return file.read().decode().split("\0")[:-1]
    except OSError:
        return []


class Report:
    """Make this before the first test, from which the selection is withdrawn."""

    def __init__(self) -> None:
        self._path = _file("effects") if is_watched() else ""

    def add(self, verb: str, scope: Any, **fields: str) -> None:
        if self._path:
            text = spell(verb, {"kind": scope.kind, "id": scope.id, "unit": scope.unit, **fields})
            with FileIO(self._path, "a") as file:
                file.write(text + b"\0")


def recorded_skips(unit: str) -> set[bytes] | None:
    """The IDs of the tests that were skipped when recorded, if rtrace says."""
    try:
        with open(_file("skipped"), "rb") as file:
            fields = file.read().split(b"\0")
    except OSError:
        return None
    return {id for of, id in zip(fields[0::2], fields[1::2]) if of == encode(unit)}


def choose(unit: str, ids: list[str]) -> list[bool] | None:
    """Whether each test runs, or None if there is no usable list."""
    folder = os.environ.get(VARIABLE)
    if not folder or os.environ.get("RTRACE_TEST"):
        return None
    try:
        with open(os.path.join(folder, _list), "rb") as file:
            version, shard, shards, *fields = file.read().split(b"\0")
    except (OSError, ValueError):
        return None
    if version != b"1":
        return None
    rows = zip(fields[0::3], fields[1::3], fields[2::3])
    known = {b"%s\0%s\0" % (unit, name): verdict != b"skip" for verdict, unit, name in rows}
    keys = [b"%s\0%s\0" % (encode(unit), encode(name)) for name in ids]
    # Only the summary needs this.
    with contextlib.suppress(OSError), open(os.path.join(folder, "seen"), "ab", 0) as seen:
        seen.write(b"".join(keys))
    return [known.get(key, zlib.crc32(key) % int(shards) + 1 == int(shard)) for key in keys]


def arrange(
    tests: list[_Test],
    name: Callable[[_Test], tuple[str, str]],
    groups: Callable[[_Test], Sequence[Hashable]],
) -> list[_Test] | None:
    """The tests in rtrace's order, if it gives one. Those in one group stay together.

    `name` gives the ID and the unit, and `groups` what a test shares, from the widest inward.
    """
    try:
        with open(os.path.join(os.environ[VARIABLE], "order"), "rb") as file:
            fields = file.read().split(b"\0")
    except (KeyError, OSError):
        return None
    rows = enumerate(zip(fields[0::3], fields[1::3], fields[2::3]))
    known = {(id, unit): (rank, kind == b"fixed") for rank, (kind, unit, id) in rows}

    def place(test: _Test) -> tuple[int, bool]:
        id, unit = name(test)
        # A new test is the likeliest to fail.
        return known.get((encode(id), encode(unit)), (-1, False))

    def sort(members: list[tuple[_Test, Sequence[Hashable]]], depth: int) -> list[_Test]:
        if len(members) == 1:
            return [members[0][0]]
        parts: dict[Hashable, list[tuple[_Test, Sequence[Hashable]]]] = {}
        for member in members:
            key = member[1][depth] if depth < len(member[1]) else object()
            parts.setdefault(key, []).append(member)
        fixed = [key for key, part in parts.items() if any(places[id(it[0])][1] for it in part)]
        best_first = sorted(parts, key=lambda key: min(places[id(it[0])][0] for it in parts[key]))
        is_fixed, in_turn = set(fixed), iter(fixed)
        keys = [next(in_turn) if key in is_fixed else key for key in best_first]
        return [test for key in keys for test in sort(parts[key], depth + 1)]

    places = {id(test): place(test) for test in tests}
    return sort([(test, groups(test)) for test in tests], 0)

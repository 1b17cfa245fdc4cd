"""A change to something that outlives a scope, and which changes tell a later test nothing."""

from __future__ import annotations

from typing import NamedTuple

from . import code, dice, native
from .shapes import shape_of

# As in `native/graph.h`.
IS_ATTRIBUTE, IS_ITEM, WAS_EMPTY, IS_EMPTY, IS_NUMBER, IS_MODULE = (1 << it for it in range(6))
IS_PROJECTS, IS_OPAQUE, IS_RANDOM, HAS_NEW_KEY, IS_IN_ROOT, IS_UNSPELLED, IS_HOLLOW, IS_VAGUE = (
    1 << it for it in range(6, 14)
)

# The runner swaps these around each test.
_RUNNERS = {
    "sys": {"stdin", "stdout", "stderr", "excepthook", "unraisablehook", "path_importer_cache"},
    "warnings": {"filters", "showwarning", "_showwarnmsg_impl", "_showwarnmsg", "onceregistry"},
}
# The interpreter and unittest keep these on the project's modules and classes.
_INTERPRETERS = {"__warningregistry__", "__slotnames__", "__spec__", "__loader__"}
_INTERPRETERS |= {"_class_cleanups", "_classSetupFailed", "tearDown_exceptions"}
# Loggers and handlers enter themselves in these as they are made.
_LOGGING = {"_cache", "loggerDict", "loggerMap", "parent", "_handlers", "_handlerList"}
_CLOCKS = {"time", "monotonic", "perf_counter", "time_ns"}
_CURRENT_TEST = native.key(b"PYTEST_CURRENT_TEST")


class Change(NamedTuple):
    node: int
    key: int
    # The slot's name, or else the nearest one on the way to it.
    name: str | None
    # The name of the instance that it lies in, which may be a mapping.
    wrapper: str | None
    # What to call the module, class or fixture that holds it.
    root: str | None
    flags: int
    label: int
    place: int
    before: int
    after: int
    # As `after`, and the same in every run.
    value: int

    @property
    def slot(self) -> tuple[int, int]:
        return self.node, self.key

    @property
    def title(self) -> str:
        if self.root and self.name and self.root.rpartition(".")[2] != self.name:
            return f"{self.name} in {self.root}"
        return self.root or self.name or "an object"

    def writers(self) -> set[int]:
        """The code that can have made it."""
        if self.flags & IS_ATTRIBUTE and self.name:
            return native.spellers(self.name, True).union(native.openers(self.node))
        return loaders(self.name)


def loaders(name: str | None) -> set[int]:
    return native.spellers(name, False) if name else set()


def storers(name: str | None) -> set[int]:
    """A constructor stores into an object that is new."""
    numbers = native.spellers(name, True) if name else set()
    return {it for it in numbers if it < 0 or _name_of(it) != "__init__"}


def _name_of(number: int) -> str:
    return code.codes[number].co_name if number in code.codes else ""


def is_noise(change: Change) -> bool:
    name, flags = change.name or "", change.flags
    if flags & IS_RANDOM:
        is_hidden = bool(flags & IS_OPAQUE)
        return not dice.is_seeded(change.node, is_hidden=is_hidden)
    if name in _INTERPRETERS or (flags & IS_UNSPELLED and name.startswith("__")):
        return True
    if name in _RUNNERS.get(change.root or "", ()) or change.key == _CURRENT_TEST:
        return True
    if name in _LOGGING and _is_any_in(loaders(name) | storers(name), "logging/"):
        return name != "loggerDict" or not sets_up_a_logger()
    if flags & IS_PROJECTS:
        return False
    writers = change.writers()
    if flags & IS_UNSPELLED or not writers:
        return True
    return bool(flags & IS_NUMBER) and not code.of_project(writers) and _keeps_count(writers)


def is_stamp(change: Change) -> bool:
    """A counter by which objects are numbered, so that they can be sorted."""
    is_counter = change.flags & IS_NUMBER and change.flags & IS_ATTRIBUTE and change.name
    writers = change.writers() if is_counter else set()
    return bool(writers) and all(it in code.codes and shape_of(it).counts for it in writers)


def reads_number(name: str) -> bool:
    """Whether any code in the scope does more with such a counter than number and sort."""
    return not all(it in code.codes and shape_of(it).only_stamps(name) for it in loaders(name))


def _is_any_in(numbers: set[int], folder: str) -> bool:
    files = [code.codes[it].co_filename for it in numbers if it in code.codes]
    return any(file.startswith(code.LIBRARY_FOLDER + folder) for file in files)


def sets_up_a_logger() -> bool:
    stores = storers("propagate") | storers("disabled")
    return bool(stores or loaders("setLevel") or loaders("addHandler") or loaders("addFilter"))


def _keeps_count(writers: set[int]) -> bool:
    """Installed packages number their objects and note the time, for their own use."""
    return any(
        shape_of(it).counts or not {"next", *_CLOCKS}.isdisjoint(code.codes[it].co_names)
        for it in writers
        if it in code.codes
    )

"""The extension that is built from `python/native/`.

Code is known by the number that it got at its first call. Unless it says otherwise, a question is
about the innermost scope, from its beginning.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

def configure(
    callbacks: tuple[Callable[..., object], ...],
    roles: bytes,
    shifts: bytes,
    disable: object,
    foreign_names: list[str],
    on_threads: list[Any],
    owners: dict[str, int],
    kinds: dict[str, int],
    unwatched: tuple[str, ...],
    sample: type,
    /,
) -> None: ...
def hook(
    lookups: tuple[object, ...],
    looks: tuple[object, ...],
    names: tuple[str, ...],
    cache: type,
    reducer: object,
    /,
) -> int: ...
def profile() -> None:
    """Becomes this thread's profile function."""

def on_start(*arguments: object) -> object: ...
def on_return(*arguments: object) -> object: ...
def on_throw(*arguments: object) -> object: ...
def on_unwind(*arguments: object) -> object: ...
def pause(is_paused: bool, /) -> bool:
    """Stops or resumes watching the main thread. Returns how it was."""

def begin() -> None: ...
def end() -> None: ...
def take_blindness() -> bool: ...
def stack() -> list[int]:
    """The code that is running. It is empty while only the runner is at work."""

def ran() -> set[Any]:
    """The tokens of the code that has run."""

def which_ran(numbers: list[int], /) -> list[int]: ...
def calls() -> list[tuple[int, int]]:
    """Each caller with a callee. The runner and other threads are -1."""

def lookups() -> list[tuple[str, int, bool, str | None]]:
    """Each name given to `getattr` or the like, its caller, whether it was stored, and the file of
    the module that was asked, if one was."""

def cache_calls() -> list[tuple[int, int, bool]]:
    """Each cache of `functools` with a key, or 0 for any, and whether the call filled it."""

def spellers(name: str, is_store: bool, /) -> set[int]:
    """The code that ran and loads, or stores, this name. -1 stands for another thread."""

def openers(node: int, /) -> list[int]:
    """The code that took this object's `__dict__`."""

def address(node: int, /) -> int:
    """The `id` of its object."""

def probe_loaders(name: str, /) -> None: ...
def stop_probing(number: int, /) -> None: ...
def key(value: object, /) -> int: ...
def gate(name: str, key: int, passes_wrappers: bool, /) -> None: ...
def add_module(module: ModuleType, name: str, owner: int, is_builtins: bool, /) -> None: ...
def hold(value: object, title: str, owner: int, /) -> bool:
    """Starts to watch an object that the caller keeps alive. False if it can hold no state."""

def release(value: object, /) -> None: ...
def changes(
    held: tuple[object, ...], follows_all: bool, is_importing: bool, /
) -> tuple[list[Any], set[tuple[int, str | None]]]:
    """What has changed since the last call, and each label in reach with the name it had."""

def mark(node: int, key: int, label: int, is_item: bool, /) -> None: ...
def expect(place: int, key: int, label: int, is_item: bool, /) -> None: ...
def ways_in(node: int, name: str | None, /) -> list[tuple[str | None, int, bool]]:
    """Each root's name that leads to a slot, with the root's owner and whether that is a class."""

def attributes_within(node: int, key: int, is_cache: bool, /) -> set[tuple[str | None, bool]]:
    """The names in a new value, each with whether it leads to a container. None is the value."""

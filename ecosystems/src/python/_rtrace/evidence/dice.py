"""Which generators of random numbers have been seeded. Any other is as random after a draw."""

from __future__ import annotations

from types import FrameType

from . import code, native

# The functions that spell these are probed.
SEEDERS = {"seed", "setstate"}
_RANDOM = code.LIBRARY_FOLDER + "random.py"

# By address. None stands for every generator, and `_HIDDEN` for those that cannot be seen into.
_seeded: set[int | None] = set()
_HIDDEN = 0


def note(frame: FrameType, is_last: bool) -> None:
    """A probed function is returning."""
    function, names = frame.f_code, frame.f_code.co_names
    if function.co_filename == _RANDOM:
        variables = frame.f_locals if function.co_name in SEEDERS else {}
        if variables.get("a", variables.get("state")) is not None:
            _seeded.add(id(variables["self"]))
        if variables and is_last:
            _seeded.add(None)
    elif "seed" in names and ("random" in names or "seed" in frame.f_globals):
        # No hook sees a call of NumPy's `seed`.
        _seeded.add(_HIDDEN)


def is_seeded(node: int, *, is_hidden: bool) -> bool:
    return not _seeded.isdisjoint([_HIDDEN] if is_hidden else [native.address(node), None])

"""Gathers the facts with which rtrace narrows the floor. `docs/python.md` states the rules."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .watcher import Watcher

# The extension knows how these releases lay their objects out.
_RELEASES = ((3, 9), (3, 15))


def start(root: str, detail: str) -> Watcher | None:
    """None if the extension cannot be used here, or another tool has the hook that it needs."""
    is_known = _RELEASES[0] <= sys.version_info[:2] <= _RELEASES[1]
    # Free-threaded and tracing builds have larger objects.
    if not is_known or sys.implementation.name != "cpython" or object.__basicsize__ != 16:
        return None
    try:
        from . import native
    except ImportError:
        # As from a folder that is mounted `noexec`.
        return None
    from . import imports
    from .watcher import Watcher

    watcher = Watcher(root, detail)
    if not watcher.start():
        return None
    imports.install(watcher)
    native.pause(False)
    return watcher

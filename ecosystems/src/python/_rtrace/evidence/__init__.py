"""Gathers the facts with which rtrace narrows the floor. `docs/narrowing.md` states the rule."""

from __future__ import annotations

import sys

from ..markers import mark
from . import accesses, imports
from .calls import Calls
from .watcher import Watcher


def start(root: str, detail: str) -> Watcher | None:
    """None if another tool has the hook that this needs."""
    calls: Calls
    if sys.version_info >= (3, 12):
        from .monitoring import Monitor

        calls = Monitor()
    else:
        from .profiling import Profile

        calls = Profile()
    if not calls.start():
        return None
    watcher = Watcher(root, detail, calls)
    mark("evidence", detail=detail)
    watcher.memos.install()
    accesses.install(watcher)
    imports.install(watcher)
    return watcher

"""Tells the watcher what Python code opens, looks at, starts and executes."""

from __future__ import annotations

import functools
import genericpath
import os
import pathlib
import posixpath
import sys
from collections.abc import Callable
from typing import Any

from .watcher import LOOKED, READ, SPAWNED, Watcher


def install(watcher: Watcher) -> None:
    note = watcher.note_access

    def opened(arguments: Any) -> None:
        if arguments[2] & os.O_ACCMODE != os.O_WRONLY:
            note(READ, arguments[0])

    def listed(arguments: Any) -> None:
        note(LOOKED, "." if arguments[0] is None else arguments[0])

    def spawned(_: Any) -> None:
        note(SPAWNED, None)

    handlers: dict[str, Callable[[Any], None]] = {
        "open": opened,
        "os.listdir": listed,
        "os.scandir": listed,
        "os.posix_spawn": spawned,
        "os.system": spawned,
        "subprocess.Popen": spawned,
        "exec": lambda arguments: watcher.note_exec(arguments[0]),
        "code.__new__": lambda arguments: watcher.note_new_code(arguments[1]),
        "sys.setprofile": lambda _: watcher.calls.note_profiler(),
    }

    def audit(event: str, arguments: Any) -> None:
        if event in handlers:
            try:
                handlers[event](arguments)
            except Exception:
                watcher.calls.tally.is_blind = True

    sys.addaudithook(audit)
    _watch_looks(note)


def _watch_looks(note: Callable[[str, object], None]) -> None:
    """`os.stat` raises no audit event, and programs compare it by identity. So its callers tell."""

    class Os:
        fspath = os.fspath

        def __getattr__(self, name: str) -> Any:
            return getattr(os, name)

        def stat(self, path: Any, **options: Any) -> os.stat_result:
            note(LOOKED, path)
            return os.stat(path, **options)

        def lstat(self, path: Any, **options: Any) -> os.stat_result:
            note(LOOKED, path)
            return os.lstat(path, **options)

    vars(genericpath)["os"] = vars(posixpath)["os"] = Os()
    plain = pathlib.Path.stat

    @functools.wraps(plain)
    def stat(self: pathlib.Path, **options: Any) -> os.stat_result:
        note(LOOKED, self)
        return plain(self, **options)

    pathlib.Path.stat = stat  # type: ignore[method-assign]

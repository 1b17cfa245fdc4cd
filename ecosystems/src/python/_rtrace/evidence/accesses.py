"""Vouches for what Python code opens, looks at and starts, which takes that off the floor."""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from importlib.machinery import all_suffixes
from pathlib import PurePath
from types import FrameType
from typing import Any

from ..importer import absolute
from ..markers import mark
from . import code, native
from .run import Run
from .speech import EXISTS, LOOKED, READ, SPAWNED

# These learn no more than a file's type.
_QUESTIONS = {"exists", "lexists", "isfile", "isdir", "islink", "is_file", "is_dir", "is_symlink"}
_ASKERS = ("genericpath", "posixpath", "pathlib")
# It asks git for the commit in every run, only to label its report.
_LABELLER = "pytest_benchmark.utils"


class Accesses:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._folders = (run.files.root, os.environ.get("TMPDIR") or "/tmp")
        # The sources that the runner has read, to show where a test failed or warned.
        self._shown: set[object] = set()

    def opened(self, arguments: Any) -> None:
        if arguments[2] & os.O_ACCMODE != os.O_RDONLY and native.stack():
            self._run.scope.is_settled = False
        if arguments[2] & os.O_ACCMODE != os.O_WRONLY:
            self._note(READ, arguments[0], sys._getframe(1).f_back)

    def listed(self, arguments: Any) -> None:
        self._note(LOOKED, "." if arguments[0] is None else arguments[0], sys._getframe(1).f_back)

    def spawned(self, _: Any) -> None:
        frame = caller = sys._getframe(1).f_back
        while caller and caller.f_globals.get("__name__") == "subprocess":
            caller = caller.f_back
        if caller and caller.f_globals.get("__name__") == _LABELLER:
            mark("helper")
        else:
            self._note(SPAWNED, None, frame)

    def looked(self, path: object, keywords: tuple[str, ...] | None) -> None:
        if keywords in (None, ("follow_symlinks",)):
            frame = sys._getframe(1)
            self._note(_verb_of_look(frame), path, frame)

    def _note(self, verb: str, path: object, frame: FrameType | None) -> None:
        """Only code whose state is watched may keep what it learns."""
        scope, packages = self._run.scope, self._run.speech.packages
        if not scope.kind or get_ident() != self._run.thread:
            return
        was_paused = native.pause(True)
        try:
            name = "" if verb == SPAWNED else self._vouched_path(path)
            stack = tuple(native.stack())
            if (name or verb == SPAWNED) and stack and self._is_users(frame):
                scope.accesses.setdefault((verb, stack), set()).add(name)
                scope.vouch(verb, name)
            elif scope.id in packages and "/" in name.partition("-packages/")[2]:
                scope.vouch(verb, name)
            elif name and verb == READ and scope.kind == "test" and _is_for_lines(frame):
                scope.vouch(verb, name)
                self._shown.add(path)
        finally:
            native.pause(was_paused)

    def forget_shown(self) -> None:
        """A later test that wants one of those sources has to read it itself."""
        while self._shown:
            getattr(sys.modules.get("linecache"), "cache", {}).pop(self._shown.pop(), None)

    def vouch_for_search(self, name: str) -> None:
        """Where else a test module might have been matters only to its own tests."""
        folders = sys.path + list(getattr(sys.modules.get(name.rpartition(".")[0]), "__path__", ()))
        stem = name.rpartition(".")[2]
        for folder in (it for it in folders if type(it) is str):
            for suffix in ("", *all_suffixes()):
                self.vouch_for_look(f"{folder or '.'}/{stem}{suffix}")

    def vouch_for_look(self, path: str) -> None:
        self._run.scope.vouch(LOOKED, absolute(path))

    def _vouched_path(self, path: object) -> str:
        if not isinstance(path, (str, bytes, PurePath)):
            return ""
        name = absolute(os.fsdecode(path))
        is_near = name.startswith(self._folders) or "-packages/" in name
        return name if is_near and "\0" not in name else ""

    def _is_users(self, frame: FrameType | None) -> bool:
        while frame is not None:
            file = frame.f_code.co_filename
            owner = self._run.files.owner(file)
            if owner not in (code.QUIET, code.LIBRARY) or file.startswith("<frozen importlib"):
                return owner >= code.PACKAGE
            frame = frame.f_back
        return False


def _verb_of_look(frame: Any) -> str:
    while frame is not None and str(frame.f_globals.get("__name__")).startswith(_ASKERS):
        if frame.f_code.co_name in _QUESTIONS:
            return EXISTS
        frame = frame.f_back
    return LOOKED


def _is_for_lines(frame: FrameType | None) -> bool:
    caller = frame and frame.f_back
    return caller is not None and caller.f_globals.get("__name__") == "linecache"

"""Keeps what happened since the last `begin` or `end`, and says it before the next."""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from os import fsdecode
from pathlib import PurePath
from posix import getcwd
from types import CodeType, FrameType

from .. import scopes
from ..markers import mark
from . import frames, imports
from .calls import Calls, Tally
from .memos import Memos

READ, LOOKED, SPAWNED = "read", "looked", "spawned"
_PATHS_IN_A_MARKER = 80
# A runner calls these when it pleases, even after the last test.
_HOOKS = "pytest_"


class _Keeper:
    """The calls of one function that could keep what was read beneath it."""

    def __init__(self) -> None:
        # The reads and looks of each call that made some, by the `id` of its frame.
        self.open: dict[int, list[int]] = {}
        self.ended: list[list[int]] = []
        self.new_calls = 0


class _Load:
    def __init__(self, watcher: Watcher, source: str) -> None:
        self.watcher = watcher
        self.source = source

    def __enter__(self) -> None:
        self.watcher.loading.append(self.source)

    def __exit__(self, error: object, *_: object) -> None:
        if self.watcher.loading.pop() and error is None:
            mark("gap", message="a loader ran a module in an unknown way, so use --detail kernel")


class Watcher:
    def __init__(self, root: str, detail: str, calls: Calls) -> None:
        self.calls = calls
        self.memos = Memos(lambda key: key in calls.followed or key in calls.watched)
        self.thread = get_ident()
        # The names of the modules that are being imported, and the sources that have yet to run.
        self.imports: list[str] = []
        self.loading: list[str] = []
        # The last name of the module whose tests the runner is about to collect.
        self.test_module = ""
        self._root = root.rstrip("/") + "/"
        self._vouched_folders = (self._root, os.environ.get("TMPDIR") or "/tmp")
        self._installed = (sys.prefix + "/lib", sys.base_prefix + "/lib")
        self._names_functions = detail == "functions"
        self._sources: dict[str, str] = {}
        self._test_sources: set[str] = set()
        self._places: dict[int, tuple[str, int]] = {}
        self._lines: dict[str, set[int]] = {}
        self._imported: set[str] = set()
        self._accesses: dict[tuple[str, tuple[int, ...]], set[str]] = {}
        self._keepers: dict[int, _Keeper] = {}
        self._unfinished: set[int] = set()

    def watch_loader(self, loader: type) -> None:
        imports.watch_loader(self, loader)

    def is_source(self, path: object) -> bool:
        return (
            isinstance(path, str)
            and path.endswith(".py")
            and (path.startswith(self._root) or not path.startswith("/"))
            and not path.startswith(self._installed)
            and "/site-packages/" not in path
        )

    def load(self, name: str, source: str) -> _Load:
        source = self._sources[name] = _absolute(source)
        mark("load", source=source)
        if not scopes.shared[-1] and source.endswith("/__init__.py"):
            mark("share")
        elif not scopes.shared[-1]:
            # The runner looks through all its names.
            self._test_sources.add(source)
            mark("exposed", source=source)
        return _Load(self, source)

    def note_import(self, names: list[str], *, by_name: bool) -> None:
        for name in names:
            source = self._sources.get(name)
            if source:
                self._imported.add(source)
                if by_name and source not in self._test_sources:
                    mark("exposed", source=source, shared="1")

    def note_exec(self, code: object) -> None:
        if not isinstance(code, CodeType):
            return
        file, source = code.co_filename, self.loading[-1] if self.loading else ""
        if source and file.rpartition("/")[2] == source.rpartition("/")[2]:
            self.loading[-1] = ""
            self._follow(code, source)
        elif self.is_source(file):
            # It is no test module, so what it builds may serve any later test.
            mark("share")
        elif file.startswith("<doctest "):
            self.calls.tally.is_blind = True

    def _follow(self, module: CodeType, source: str) -> None:
        lines, pending = self._lines.setdefault(source, set()), list(module.co_consts)
        while pending:
            code = pending.pop()
            if isinstance(code, CodeType):
                pending.extend(code.co_consts)
                frames.codes[id(code)] = code
                self._places[id(code)] = (source, code.co_firstlineno)
                lines.add(code.co_firstlineno)
                self.calls.follow(code)
                if code.co_name.startswith(_HOOKS):
                    self.calls.tally.counts[id(code)] = 1

    def note_new_code(self, source: str) -> None:
        """A copy of a function is not followed, and could be of any in its file."""
        if source in self._lines:
            mark("ran", source=source, lines=_numbers(self._lines[source]), shared="1")

    def note_access(self, verb: str, path: object) -> None:
        if not scopes.shared or scopes.shared[-1] or get_ident() != self.thread:
            return
        name = ""
        if verb != SPAWNED:
            if not isinstance(path, (str, bytes, PurePath)):
                return
            name = _absolute(path if isinstance(path, str) else fsdecode(path))
            if not name.startswith(self._vouched_folders) or name.startswith(self._installed):
                return
        keepers = frames.keepers(sys._getframe(2))
        if keepers is not None and "\0" not in name:
            under = [self._count(*keeper, verb) for keeper in keepers]
            self._accesses.setdefault((verb, tuple(under)), set()).add(name)

    def _count(self, code: CodeType, frame: FrameType, verb: str) -> int:
        key = id(code)
        keeper = self._keepers.get(key)
        if keeper is None:
            keeper = self._keepers[key] = _Keeper()
            # Its start was seen only if it was followed or watched.
            self.calls.note_running(key)
            self._watch(key)
        counts = keeper.open.get(id(frame))
        if self.calls.is_new(frame) or counts is None:
            if counts is not None:
                keeper.ended.append(counts)
            counts = keeper.open[id(frame)] = [0, 0]
            keeper.new_calls += 1
        counts[verb == LOOKED] += 1
        return key

    def _watch(self, key: int) -> None:
        if key not in self.calls.watched:
            self.calls.watch(frames.codes[key])
            self.memos.include(key)

    def speak(self) -> None:
        try:
            tally = self.calls.take()
            # Another thread may be finishing a callback.
            tally.counts = tally.counts.copy()
            self._say_code(tally)
            self._say_accesses()
            self._say_calls(tally)
            if tally.is_blind:
                mark("blind")
        except Exception as error:
            mark("gap", message=f"the Python watcher failed, so use --detail kernel: {error!r}")

    def _say_code(self, tally: Tally) -> None:
        imported, self._imported = self._imported, set()
        ran: dict[tuple[str, bool], set[int]] = {(it, False): set() for it in list(imported)}
        for key in tally.counts:
            if key in self._places:
                source, line = self._places[key]
                ran.setdefault((source, key in tally.on_threads), set()).add(line)
        needs_lines = self._names_functions or not scopes.shared or scopes.shared[-1]
        for (source, on_thread), lines in ran.items():
            if on_thread:
                mark("ran", source=source, lines=_numbers(lines), shared="1")
                mark("ran", source=source)
            else:
                mark("ran", source=source, lines=_numbers(lines) if needs_lines else "")

    def _say_accesses(self) -> None:
        accesses, self._accesses = self._accesses, {}
        for (verb, under), paths in accesses.items():
            ordered, functions = list(paths), _names(set(under))
            for at in range(0, len(ordered), _PATHS_IN_A_MARKER):
                mark(verb, paths="\0".join(ordered[at : at + _PATHS_IN_A_MARKER]), under=functions)

    def _say_calls(self, tally: Tally) -> None:
        hit, filled = self.memos.take(tally.counts)
        if filled:
            mark(READ, under=_names(filled))
        for key in hit:
            mark("hit", function=_name(key))
        if not self.calls.watched:
            return
        running = frames.running(sys._getframe(), past_imports=True)
        for key in self.calls.watched.intersection(tally.counts).union(self._keepers):
            keeper = self._keepers.pop(key, None) or _Keeper()
            # A call that an import has interrupted is counted once it is over.
            unfinished = _Keeper()
            for frame in running:
                if id(frame) in keeper.open and id(frame.f_code) == key:
                    unfinished.open[id(frame)] = keeper.open.pop(id(frame))
                    self._keepers[key] = unfinished
            ended = [*keeper.ended, *keeper.open.values()]
            if tally.counts.get(key, 0) > keeper.new_calls:
                ended.append([0, 0])
            callers = tally.callers.get(key, set()) | self._unfinished
            for caller in callers:
                self._watch(caller)
            if ended:
                least, most = (",".join(str(f(it)) for it in zip(*ended)) for f in (min, max))
                mark("calls", function=_name(key), least=least, most=most, callers=_names(callers))
        self._unfinished = {id(frame.f_code) for frame in running}


def _absolute(path: str) -> str:
    try:
        return path if path.startswith("/") else getcwd() + "/" + path
    except OSError:
        return ""


def _numbers(lines: set[int]) -> str:
    return ",".join(map(str, lines))


def _name(key: int) -> str:
    code = frames.codes[key]
    return f"{code.co_name} ({'/'.join(code.co_filename.split('/')[-2:])}:{code.co_firstlineno})"


def _names(keys: set[int]) -> str:
    return "\0".join(map(_name, keys))

"""Sees calls with `sys.monitoring`, from Python 3.12. Unfollowed code runs at full speed."""

from __future__ import annotations

import sys
from _thread import get_ident
from types import CodeType, FrameType
from typing import Any

from . import frames
from .calls import Calls, Tally

_API: Any = vars(sys).get("monitoring")
# Debuggers, coverage, profilers and optimisers have the other numbers.
_TOOLS = (4, 3)
# Switching a function off and on again costs as much as this many callbacks.
_FOLLOWED_CALLS = 8
_WATCHED_CALLS = 1000


class Monitor(Calls):
    def __init__(self) -> None:
        super().__init__()
        self._tool = 0
        self._events = _API.events.PY_START | _API.events.PY_RESUME
        self._thread = get_ident()
        self._switched_off: list[CodeType] = []
        self._new_frames: set[int] = set()

    def start(self) -> bool:
        self._tool = next((tool for tool in _TOOLS if _API.get_tool(tool) is None), 0)
        if self._tool:
            _API.use_tool_id(self._tool, "rtrace")
            _API.register_callback(self._tool, _API.events.PY_START, self._started)
            _API.register_callback(self._tool, _API.events.PY_RESUME, self._resumed)
        return bool(self._tool)

    def _started(self, code: CodeType, _: int) -> object:
        key, tally = id(code), self.tally
        count = tally.counts[key] = tally.counts.get(key, 0) + 1
        if get_ident() != self._thread:
            tally.on_threads.add(key)
        if key in self.watched:
            if count <= _WATCHED_CALLS:
                frame = sys._getframe(1)
                self._new_frames.add(id(frame))
                callers = tally.callers.setdefault(key, set())
                callers.update([id(caller.f_code) for caller in frames.running(frame.f_back)])
                return None
        elif count < _FOLLOWED_CALLS:
            return None
        self._switched_off.append(code)
        return _API.DISABLE

    def _resumed(self, code: CodeType, _: int) -> object:
        self.tally.counts.setdefault(id(code), 1)
        self._switched_off.append(code)
        return _API.DISABLE

    def _switch_on(self, code: CodeType) -> None:
        # `restart_events` would make the interpreter instrument all code anew, for every tool.
        if _API.get_tool(self._tool) == "rtrace":
            _API.set_local_events(self._tool, code, 0)
            _API.set_local_events(self._tool, code, self._events)

    def follow(self, code: CodeType) -> None:
        super().follow(code)
        self._switch_on(code)

    def watch(self, code: CodeType) -> None:
        super().watch(code)
        self._switch_on(code)

    def note_running(self, key: int) -> None:
        self.tally.counts.setdefault(key, 1)

    def is_new(self, frame: FrameType) -> bool:
        is_new = id(frame) in self._new_frames
        self._new_frames.discard(id(frame))
        return is_new

    def take(self) -> Tally:
        tally, self.tally = self.tally, Tally()
        while self._switched_off:
            self._switch_on(self._switched_off.pop())
        tally.is_blind = _API.get_tool(self._tool) != "rtrace"
        return tally

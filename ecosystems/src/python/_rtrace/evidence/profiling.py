"""Sees calls with the C half of cProfile, before Python 3.12. A callback costs twice as much."""

from __future__ import annotations

import sys
import threading
from _lsprof import Profiler
from types import FrameType
from typing import Any

from . import frames
from .calls import Calls, Tally


class _Profiler(Profiler):  # type: ignore[misc, unused-ignore]
    def __call__(self, *_: object) -> None:
        """A test may put back what `sys.getprofile` gave it."""


class Profile(Calls):
    def __init__(self) -> None:
        super().__init__()
        self._profiler: Any = _Profiler(builtins=False)
        self._is_switching = False

    def start(self) -> bool:
        if sys.getprofile() is not None:
            return False
        threading.setprofile(self._on_thread)
        self._profiler.enable()
        return True

    def _on_thread(self, frame: FrameType, event: str, _: object) -> None:
        if event == "call":
            key, tally = id(frame.f_code), self.tally
            if key in self.followed or key in self.watched:
                tally.counts[key] = tally.counts.get(key, 0) + 1
                tally.on_threads.add(key)

    def is_new(self, frame: FrameType) -> bool:
        # An `id` is used again at once, and holding the frame would keep its variables alive. This
        # flag means nothing without a tracer. With one, calls merge, which only selects more.
        if frame.f_trace_opcodes or sys.gettrace() is not None:
            return False
        frame.f_trace_opcodes = True
        return True

    def note_profiler(self) -> None:
        # `threading` sets the function for each new thread.
        if not self._is_switching and sys._getframe(2).f_code.co_name != "_bootstrap_inner":
            self.tally.is_blind = True

    def take(self) -> Tally:
        tally, self.tally = self.tally, Tally()
        profiler, current = self._profiler, sys.getprofile()
        if current is not None and current is not profiler:
            tally.is_blind = self.tally.is_blind = True
            return tally
        tally.is_blind |= current is None or vars(threading)["_profile_hook"] != self._on_thread
        self._is_switching = True
        profiler.disable()
        entries = profiler.getstats()
        profiler.clear()
        followed, watched, counts = self.followed, self.watched, tally.counts
        for entry in entries:
            key = id(entry.code)
            if key in followed or key in watched:
                counts[key] = counts.get(key, 0) + entry.callcount
        if not watched.isdisjoint(counts):
            _find_callers(entries, watched.intersection(counts), tally)
        profiler.enable()
        self._is_switching = False
        return tally


def _find_callers(entries: list[Any], functions: set[int], tally: Tally) -> None:
    direct: dict[int, list[Any]] = {}
    for entry in entries:
        for call in entry.calls or ():
            direct.setdefault(id(call.code), []).append(entry.code)
    for function in functions:
        callers = tally.callers[function] = set()
        seen, pending = {function}, [function]
        while pending:
            for code in direct.get(pending.pop(), ()):
                key, kind = id(code), frames.kind_of(code)
                if key not in seen and kind != frames.BOTTOM:
                    seen.add(key)
                    pending.append(key)
                    if kind in (frames.USER, frames.SELF_CACHING):
                        callers.add(key)

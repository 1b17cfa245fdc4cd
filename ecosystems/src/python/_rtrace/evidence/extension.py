"""Connects the extension to this interpreter."""

from __future__ import annotations

import builtins
import functools
import opcode
import posix
import sys
import threading
from collections.abc import Callable
from typing import Any

from . import code, kinds, native

# The attributes through which code learns of other code without running it. `__dict__` is first.
REFLECTION = (
    "__dict__",
    "__doc__",
    "__annotations__",
    "__annotate__",
    "__code__",
    "__defaults__",
    "__kwdefaults__",
    "__type_params__",
)
_MONITORING: Any = vars(sys).get("monitoring")
# Debuggers, coverage, profilers and optimisers have the other numbers.
_TOOLS = (4, 3)
# In the order of `Role` in `native/calls.h`, from 1.
_ROLES = (
    "LOAD_ATTR LOAD_METHOD LOAD_SUPER_ATTR IMPORT_FROM",
    "STORE_ATTR DELETE_ATTR",
    "LOAD_GLOBAL LOAD_NAME LOAD_FROM_DICT_OR_GLOBALS",
    "STORE_GLOBAL DELETE_GLOBAL STORE_NAME DELETE_NAME",
    "EXTENDED_ARG",
)
_SHIFTS = {
    "LOAD_GLOBAL": sys.version_info >= (3, 11),
    "LOAD_ATTR": sys.version_info >= (3, 12),
    "LOAD_SUPER_ATTR": 2,
}


class _Sample:
    pass


class Extension:
    def __init__(self) -> None:
        # Since they were last taken: the names that code outside the project spells, and the tokens
        # of code that ran on other threads.
        self.foreign_names: list[str] = []
        self.on_threads: list[Any] = []
        self._tool = 0
        self._is_displaced = False

    def start(self, *callbacks: Callable[..., object]) -> bool:
        """False if another tool has the hook. The extension stays paused."""
        if _MONITORING:
            self._tool = next((it for it in _TOOLS if _MONITORING.get_tool(it) is None), 0)
        if not self._tool if _MONITORING else sys.getprofile() is not None:
            return False
        roles, shifts = bytearray(256), bytearray(256)
        for role, names in enumerate(_ROLES, 1):
            for name in names.split():
                if opcode.opmap.get(name, 256) < 256:
                    roles[opcode.opmap[name]] = role
                    shifts[opcode.opmap[name]] = _SHIFTS.get(name, 0)
        native.configure(
            callbacks,
            bytes(roles),
            bytes(shifts),
            _MONITORING and _MONITORING.DISABLE,
            self.foreign_names,
            self.on_threads,
            code.module_owners,
            kinds.KINDS,
            code.UNWATCHED,
            _Sample,
        )
        lookups = tuple(vars(builtins)[it] for it in ("getattr", "hasattr", "setattr", "delattr"))
        looks = (posix.stat, posix.lstat, posix.access)
        cache = type(functools.lru_cache(print))
        if not native.hook(lookups, looks, REFLECTION, cache, object.__reduce_ex__):
            return False
        if _MONITORING:
            self._monitor()
        else:
            threading.setprofile(_start_on_thread)
            native.profile()
        return True

    def _monitor(self) -> None:
        events, wanted = _MONITORING.events, 0
        _MONITORING.use_tool_id(self._tool, "rtrace")
        for event, callback in (
            (events.PY_START, native.on_start),
            (events.PY_RESUME, native.on_start),
            (events.PY_THROW, native.on_throw),
            (events.PY_RETURN, native.on_return),
            (events.PY_YIELD, native.on_return),
            (events.PY_UNWIND, native.on_unwind),
        ):
            _MONITORING.register_callback(self._tool, event, callback)
            wanted |= event
        _MONITORING.set_events(self._tool, wanted)

    def note_profiler(self) -> None:
        """Something is calling `sys.setprofile`. `threading` does so for each new thread."""
        caller = sys._getframe(3).f_code.co_name
        if not _MONITORING and caller not in ("_bootstrap_inner", "_start_on_thread"):
            self._is_displaced = True

    def has_missed_calls(self) -> bool:
        """Since the last time. It takes the hook back if it can."""
        missed = native.take_blindness()
        if _MONITORING:
            return missed or _MONITORING.get_tool(self._tool) != "rtrace"
        missed |= self._is_displaced or vars(threading)["_profile_hook"] is not _start_on_thread
        if self._is_displaced and sys.getprofile() is None:
            native.profile()
            self._is_displaced = False
        return missed


def _start_on_thread(*_: object) -> None:
    native.profile()

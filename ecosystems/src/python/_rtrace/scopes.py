"""The scopes that a runner opens. The watcher, if there is one, speaks before each change."""

from __future__ import annotations

import os
import sys
from io import FileIO

from . import variables
from .markers import mark, spell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .evidence.watcher import Watcher

_DETAIL = "RTRACE_DETAIL"
_INJECTION = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
# Each with the sign between its entries.
_SHARED_VARIABLES = {
    "NODE_OPTIONS": " ",
    "GOFLAGS": " ",
    "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER": " ",
    "CARGO_TARGET_X86_64_UNKNOWN_LINUX_MUSL_RUNNER": " ",
    "RUSTDOC": "\0",
    "LD_PRELOAD": ":",
}

# The runner that has this process. One that it or its tests start names no tests.
runner = ""
watcher: Watcher | None = None
# Whether each open scope is on the floor.
shared: list[bool] = []
_has_run_a_test = False
# Where to report, in a run that is not traced.
_outcomes = "" if os.environ.get("RTRACE_TEST") else os.environ.get("RTRACE_SELECTION", "")
_outcomes = _outcomes and _outcomes + "/outcomes"
_outcomes = _outcomes if os.path.exists(_outcomes) else ""


def place(name: str) -> str:
    """The folder where rtrace started, or the project's root."""
    with open(os.path.join(_INJECTION, name), "rb") as file:
        return os.fsdecode(file.read())


def announce(name: str, *, exit_judges: bool = True) -> None:
    """With `exit_judges`, a failure of this process that no test explains fails them all."""
    global runner
    runner = name
    variables.be_patient()
    mark("runner", name=name, exit="judges" if exit_judges else "")


def watch() -> None:
    """Starts to gather evidence, if rtrace asks for it and this Python can."""
    global watcher
    detail = os.environ.get(_DETAIL)
    if watcher or detail not in ("files", "functions") or os.environ.get("RTRACE_TEST"):
        return
    if sys.version_info >= (3, 9) and sys.implementation.name == "cpython":
        try:
            from . import evidence

            watcher = evidence.start(place("root"), detail)
        except Exception as error:
            mark("gap", message=f"the Python watcher failed, so use --detail kernel: {error!r}")


def speak() -> None:
    if watcher:
        watcher.speak()


def begin(kind: str, id: str, unit: str = "", *, is_shared: bool = False) -> None:
    if kind == "test" and not _has_run_a_test:
        _withdraw()
    speak()
    shared.append(is_shared)
    mark("begin", kind=kind, id=id, unit=unit, shared="1" if is_shared else "")


def end(kind: str, id: str, unit: str = "", outcome: str = "") -> None:
    speak()
    if kind == "test":
        variables.settle()
    shared.pop()
    mark("end", kind=kind, id=id, unit=unit, outcome=outcome)
    if kind == "test" and _outcomes:
        try:
            with FileIO(_outcomes, "a") as file:
                file.write(spell("end", {"id": id, "unit": unit, "outcome": outcome}) + b"\0")
        except OSError:
            pass  # The test then only teaches nothing.


def doubt(id: str, unit: str) -> None:
    """Takes back a test's pass, since an error that came later may be its doing."""
    begin("test", id, unit)
    end("test", id, unit, "unknown")


def _withdraw() -> None:
    """What a test starts belongs to it, so it needs no plugin and is never skipped."""
    global _has_run_a_test
    _has_run_a_test = True
    for name in ("RTRACE_SELECTION", _DETAIL):
        os.environ.pop(name, None)
    for name, sign in _SHARED_VARIABLES.items():
        entries = os.environ.get(name, "").split(sign)
        theirs = [entry for entry in entries if "/.rtrace-" not in entry]
        if not theirs:
            del os.environ[name]
        elif theirs != entries:
            os.environ[name] = sign.join(theirs)

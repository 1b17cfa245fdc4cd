"""The scopes that a runner opens. The watcher, if there is one, speaks before each change."""

from __future__ import annotations

import os
from io import FileIO

from . import selection, variables
from .markers import mark, spell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .evidence.watcher import Watcher

_DETAIL = "RTRACE_DETAIL"
_INJECTION = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
# Each with the sign between its entries.
_SHARED_VARIABLES = {
    "NODE_OPTIONS": " ",
    "GOFLAGS": " ",
    "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER": " ",
    "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_MUSL_RUNNER": " ",
    "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER": " ",
    "CARGO_TARGET_X86_64_UNKNOWN_LINUX_MUSL_RUNNER": " ",
    "RUSTDOC": "\0",
    "LD_PRELOAD": ":",
}

# The runner that has this process. One that it or its tests start names no tests.
runner = ""
watcher: Watcher | None = None
_has_run_a_test = False
_has_tried_to_watch = False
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
    global watcher, _has_tried_to_watch
    detail = os.environ.get(_DETAIL, "")
    is_wanted = detail in ("files", "functions") or (not detail and selection.is_watched())
    if _has_tried_to_watch or not is_wanted or os.environ.get("RTRACE_TEST"):
        return
    _has_tried_to_watch = True
    try:
        from . import evidence

        watcher = evidence.start(place("root"), detail)
    except Exception as error:
        mark("gap", message=f"the Python watcher failed, so use --detail kernel: {error!r}")


def judge_imports(
    tests: Callable[[], dict[tuple[str, str], list[object]]], group: str = ""
) -> None:
    """Call this before `choose`. `tests` gives what defines each, by its ID and unit.

    The processes of one `group` get the same answer.
    """
    speak()
    markers = watcher.take_snapshot(tests) if watcher else []
    if markers and selection.is_asking():
        selection.ask([spell("group", {"id": group}), *markers])


def choose(unit: str, ids: list[str]) -> list[bool] | None:
    """Whether each test runs. To skip any is safe only if the others can be watched."""
    verdicts = selection.choose(unit, ids)
    is_unwatched = watcher is None and _DETAIL not in os.environ and selection.is_watched()
    return [True] * len(ids) if verdicts and is_unwatched else verdicts


def speak() -> None:
    if watcher:
        watcher.speak()


def begin(
    kind: str, id: str, unit: str = "", *, is_shared: bool = False, again: bool = False
) -> None:
    """With `again`, it counts for the users of the last scope of this name."""
    if kind == "test" and not _has_run_a_test:
        _withdraw()
    speak()
    mark("begin", kind=kind, id=id, unit=unit, shared="1" * is_shared, again="1" * again)
    if watcher:
        watcher.begin(kind, id, unit, is_shared=is_shared)


def use(kind: str, id: str) -> None:
    mark("use", kind=kind, id=id)
    if watcher:
        watcher.scope.fixtures.add((kind, id))


def end(kind: str, id: str, unit: str = "", outcome: str = "", *, is_steady: bool = False) -> None:
    """With `is_steady`, a skip will repeat unless something that the test used changes."""
    if watcher:
        watcher.end()
    if kind == "test":
        variables.settle()
    mark("end", kind=kind, id=id, unit=unit, outcome=outcome, steady="1" * is_steady)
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
    if watcher:
        watcher.expect_tests()
    for name in ("RTRACE_SELECTION", _DETAIL):
        os.environ.pop(name, None)
    for name, sign in _SHARED_VARIABLES.items():
        entries = os.environ.get(name, "").split(sign)
        theirs = [entry for entry in entries if "/.rtrace-" not in entry]
        if not theirs:
            del os.environ[name]
        elif theirs != entries:
            os.environ[name] = sign.join(theirs)

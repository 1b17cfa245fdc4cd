"""Marks where unittest's tests and fixtures begin and end, and applies a selection."""

from __future__ import annotations

import functools
import os
import sys
import unittest
from collections.abc import Callable, Iterator
from typing import Any

from _rtrace import scopes, selection
from _rtrace.markers import WORST_LAST, Scan, encode

# Keeps these frames out of unittest's tracebacks.
__unittest = True

_NOTHING_RAN = 5
_OUTCOMES = {
    "addSuccess": "passed",
    "addExpectedFailure": "passed",
    "addSkip": "skipped",
    "addError": "failed",
    "addFailure": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
}


class _Run:
    """The outermost suite of this process. One that a test runs belongs to that test."""

    result: Any = None
    test: tuple[str, str] | None = None
    outcomes: list[str] = []  # noqa: RUF012
    # How the set-up of each class and module went, where it raised.
    set_ups: dict[tuple[str, str], list[str]] = {}  # noqa: RUF012
    # The modules that gave each test, by its ID.
    modules: dict[str, list[str]] = {}  # noqa: RUF012
    # The tests that have begun, with their classes.
    begun: list[tuple[type, tuple[str, str]]] = []  # noqa: RUF012
    doubted: list[tuple[str, str]] = []  # noqa: RUF012
    # The tests that skipped themselves as they ran.
    skips: list[Any] = []  # noqa: RUF012
    start = ""
    folder = ""
    skipped_any = False
    is_steady = False


def _around(owner: type, name: str) -> Callable[[Callable[..., Any]], None]:
    """The decorated function gets the plain call, the object and the arguments."""
    plain = getattr(owner, name)

    def install(hook: Callable[..., Any]) -> None:
        @functools.wraps(plain)
        def method(self: Any, *arguments: Any, **options: Any) -> Any:
            call = functools.partial(plain, self, *arguments, **options)
            return call() if scopes.runner == "pytest" else hook(call, self, *arguments, **options)

        setattr(owner, name, method)

    return install


def _is_loading() -> bool:
    if _Run.result is None:
        scopes.watch()
    return _Run.result is None


def _leaves(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.BaseTestSuite):
        for member in vars(suite).get("_tests", ()):
            yield from _leaves(member)
    # A module that failed to load has a stand-in, which no later run would replace.
    elif isinstance(suite, unittest.TestCase) and type(suite).__module__ != "unittest.loader":
        yield suite


def _name(test: Any) -> tuple[str, str]:
    """The ID and the unit. Scripts, and projects in other folders, may repeat an ID."""
    is_script = type(test).__module__ == "__main__"
    place = getattr(sys.modules["__main__"], "__file__", "") if is_script else ""
    place = os.path.normpath(os.path.join(_Run.folder, place))
    return test.id(), "" if place == _Run.start else os.path.relpath(place, _Run.start)


def _discover(call: Any, _: Any, start_dir: Any, *__: Any, **___: Any) -> Any:
    with Scan(os.path.abspath(start_dir) if _is_loading() else ""):
        return call()


def _load_names(call: Any, *_: Any, **__: Any) -> Any:
    _is_loading()
    return call()


def _import_test_module(call: Any, _: Any, name: str) -> Any:
    watcher = scopes.watcher if _Run.result is None else None
    if watcher:
        watcher.test_module = name.rpartition(".")[2]
    try:
        with Scan():
            return call()
    finally:
        if watcher:
            watcher.test_module = ""


def _load_module(call: Any, _: Any, module: Any, *__: Any, **___: Any) -> Any:
    if not scopes.watcher or _Run.result is not None:
        with Scan():
            return call()
    name = getattr(module, "__name__", "")
    scopes.begin("collector", name)
    try:
        with Scan():
            suite = call()
    finally:
        scopes.end("collector", name)
    for test in _leaves(suite):
        _Run.modules.setdefault(test.id(), []).append(name)
    return suite


def _prune(suite: Any, unwanted: set[int]) -> None:
    if isinstance(suite, unittest.BaseTestSuite) and "_tests" in vars(suite):
        members = vars(suite)["_tests"] = [it for it in suite._tests if id(it) not in unwanted]
        for member in members:
            _prune(member, unwanted)


def _select(suite: Any) -> None:
    units: dict[str, list[Any]] = {}
    for test in _leaves(suite):
        units.setdefault(_name(test)[1], []).append(test)
    # A suite of another class may do anything with what it holds.
    if _is_plain(suite):
        scopes.judge_imports(lambda: _definitions(suite))
    for unit, tests in units.items():
        verdicts = scopes.choose(unit, [test.id() for test in tests]) or []
        skips = selection.recorded_skips(unit) or set()
        # A condition can depend on what no recording shows, such as the date.
        unwanted = {
            id(test)
            for test, runs in zip(tests, verdicts)
            if not runs and (_is_declared_skip(test) or encode(test.id()) not in skips)
        }
        _Run.skipped_any |= bool(unwanted)
        _prune(suite, unwanted)
    if _Run.skipped_any:
        selection.note_left_out()
    if _is_plain(suite):
        tests = list(_leaves(suite))
        arranged = selection.arrange(tests, _name, lambda it: [type(it).__module__, type(it)])
        suite._tests = arranged or suite._tests


def _definitions(suite: Any) -> dict[tuple[str, str], list[object]]:
    tests: dict[tuple[str, str], list[Any]] = {}
    for test in _leaves(suite):
        tests.setdefault(_name(test), []).append(test)
    return tests


def _is_plain(suite: Any) -> bool:
    """A suite of another class may do something around its tests."""
    inner = (it for it in suite if isinstance(it, unittest.BaseTestSuite))
    return type(suite) is unittest.TestSuite and all(map(_is_plain, inner))


def _listen(result: Any, name: str) -> None:
    plain = getattr(result, name)

    def add(*arguments: Any, **options: Any) -> Any:
        if name != "addSubTest" or arguments[-1] is not None:
            _Run.outcomes.append(_OUTCOMES[name])
        if name == "addSkip" and arguments:
            _Run.skips.append(arguments[0])
        if name == "addError" and arguments:
            _doubt_users(str(getattr(arguments[0], "description", "")))
        return plain(*arguments, **options)

    vars(result)[name] = add


def _doubt_users(step: str) -> None:
    """A tear-down that fails may do so for any of the tests that it follows."""
    if step.startswith(("tearDownClass (", "tearDownModule (")) and _Run.begun:
        last, is_module = _Run.begun[-1][0], step.startswith("tearDownModule")
        for owner, test in reversed(_Run.begun):
            if owner is not last and not (is_module and owner.__module__ == last.__module__):
                break
            _Run.doubted.append(test)


def _catch_up(
    whole: list[Any], left_out: set[int], recorded: dict[str, set[bytes] | None], result: Any
) -> None:
    """A test may skip for want of one that was left out. It runs again, after those before it."""
    again = {id(test) for test in _Run.skips if _is_new_skip(test, recorded)}
    last = max((at for at, test in enumerate(whole) if id(test) in again), default=0)
    tests = [test for test in whole[: last + 1] if id(test) in left_out or id(test) in again]
    if again and len(tests) > len(again) and not result.shouldStop:
        _end_test()
        result._previousTestClass = None
        unittest.TestSuite(tests).run(result)


def _is_declared_skip(test: Any) -> bool:
    method = getattr(type(test), getattr(test, "_testMethodName", ""), None)
    return any(getattr(it, "__unittest_skip__", False) for it in (type(test), method))


def _is_new_skip(test: Any, recorded: dict[str, set[bytes] | None]) -> bool:
    if not isinstance(test, unittest.TestCase) or _is_declared_skip(test):
        return False
    name, unit = _name(test)
    skips = recorded.get(unit)
    return skips is not None and encode(name) not in skips


def _run_suite(call: Any, suite: Any, result: Any, *_: Any, **__: Any) -> Any:
    if _Run.result is not None or not hasattr(result, "__dict__"):
        return call()
    _Run.result, _Run.begun = result, []
    _Run.start, _Run.folder = scopes.place("start"), os.getcwd()
    scopes.announce("unittest")
    whole, _Run.skips = list(_leaves(suite)), []
    _select(suite)
    left_out = set(map(id, whole)) - set(map(id, _leaves(suite)))
    # To hold the tests keeps unittest from freeing each once it has run.
    whole = whole if left_out else []
    # The selection is withdrawn as the first test begins.
    recorded = {unit: selection.recorded_skips(unit) for unit in {_name(it)[1] for it in whole}}
    theirs = {name: vars(result).get(name) for name in _OUTCOMES if hasattr(result, name)}
    for name in theirs:
        _listen(result, name)
    try:
        returned = call()
        _catch_up(whole, left_out, recorded, result)
        return returned
    except BaseException as error:
        _end_test("interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
        raise
    finally:
        _end_test()
        scopes.runner, _Run.result = "", None
        for name, method in theirs.items():
            vars(result).pop(name, None)
            vars(result).update({name: method} if method else {})


def _end_test(outcome: str = "") -> None:
    """The last test of a class or module also holds its tear-down."""
    if _Run.test:
        worst = max(_Run.outcomes, key=WORST_LAST.index, default="unknown")
        scopes.end("test", *_Run.test, outcome=outcome or worst, is_steady=_Run.is_steady)
    for test in _Run.doubted:
        scopes.doubt(*test)
    _Run.test, _Run.outcomes, _Run.doubted = None, [], []


def _fixtures(test: Any) -> list[tuple[str, str]]:
    owner = type(test)
    return [("fixture", owner.__module__), ("class", f"{owner.__module__}.{owner.__qualname__}")]


def _set_up_module(call: Any, suite: Any, test: Any, result: Any) -> None:
    if result is not _Run.result or suite._get_previous_module(result) == type(test).__module__:
        call()
        return
    suite._handleModuleTearDown(result)
    # The plain call would tear the previous module down a second time.
    previous, result._previousTestClass = result._previousTestClass, None
    try:
        _set_up(call, _fixtures(test)[0])
    finally:
        result._previousTestClass = previous


def _set_up(call: Any, fixture: tuple[str, str]) -> None:
    _end_test()
    scopes.begin(*fixture)
    try:
        call()
    finally:
        scopes.end(*fixture)
        _Run.set_ups[fixture], _Run.outcomes = _Run.outcomes, []


def _set_up_class(call: Any, _: Any, test: Any, result: Any) -> None:
    if result is not _Run.result:
        call()
        return
    if getattr(result, "_previousTestClass", None) is type(test):
        call()
        _end_test()
    else:
        _set_up(call, _fixtures(test)[1])
    if any(True for _ in _leaves(test)):
        _Run.test, _Run.is_steady = _name(test), _is_declared_skip(test)
        _Run.begun.append((type(test), _Run.test))
        scopes.begin("test", *_Run.test)
        for kind, name in _fixtures(test):
            scopes.use(kind, name)
            _Run.outcomes += _Run.set_ups.get((kind, name), [])
        if scopes.watcher:
            modules = [type(test).__module__, *_Run.modules.get(test.id(), [])]
            scopes.watcher.sources.note_import(modules)
            method = getattr(test, "_testMethodName", "")
            scopes.watcher.scope.names.update([type(test).__name__, method])
            for module in modules:
                scopes.use("collector", module)


def _run_program(call: Any, _: Any) -> None:
    try:
        call()
    except SystemExit as error:
        if _Run.skipped_any and error.code == _NOTHING_RAN:
            sys.exit(0)
        raise


def install() -> None:
    hooks: list[tuple[type, str, Callable[..., Any]]] = [
        (unittest.TestLoader, "discover", _discover),
        (unittest.TestLoader, "loadTestsFromNames", _load_names),
        (unittest.TestLoader, "_get_module_from_name", _import_test_module),
        (unittest.TestLoader, "loadTestsFromModule", _load_module),
        (unittest.TestSuite, "run", _run_suite),
        (unittest.TestSuite, "_handleModuleFixture", _set_up_module),
        (unittest.TestSuite, "_handleClassSetUp", _set_up_class),
        (unittest.TestProgram, "runTests", _run_program),
    ]
    # An unknown version gets none of them.
    for wrap, hook in [(_around(owner, name), hook) for owner, name, hook in hooks]:
        wrap(hook)

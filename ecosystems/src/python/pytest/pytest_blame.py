"""Takes back the passes of the tests that may have caused an error which showed up after them.

pytest reports such an error on whichever test is running. Alone, that test would pass.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest
from _rtrace import scopes

_LATE_WARNINGS = ("PytestUnraisableExceptionWarning", "PytestUnhandledThreadExceptionWarning")


def _is_late(error: BaseException) -> bool:
    inner = getattr(error, "exceptions", ())
    inner = inner if isinstance(inner, tuple) else ()
    return type(error).__name__ in _LATE_WARNINGS or any(map(_is_late, inner))


def _finalizers(item: pytest.Item) -> dict[Any, int]:
    """How many each collector that is set up has, beside its own `teardown`."""
    stack = item.session._setupstate.stack
    if not isinstance(stack, dict):
        return dict.fromkeys(stack, 1)
    return {node: len(entry[0]) - 1 for node, entry in stack.items() if node is not item}


class Blame:
    def __init__(self, unit: str) -> None:
        self._unit = unit
        # The tests that have ended here, with the fixtures that they used.
        self._ended: list[tuple[pytest.Item, set[Any]]] = []
        # What the current phase has torn down.
        self._fixtures: set[Any] = set()
        self._before: dict[Any, int] = {}
        # Under xdist this has the workers' tests too.
        self._reported: dict[str, None] = {}
        self._has_failure = False
        self._doubted: dict[str, None] = {}
        self._told: set[str] = set()

    def speak(self) -> None:
        doubted, self._doubted = self._doubted, {}
        for name in doubted:
            if name not in self._told:
                self._told.add(name)
                scopes.doubt(name, self._unit)

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef.scope != "function":
            self._fixtures.add(fixturedef)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, None]:
        fixtures, self._fixtures = self._fixtures, set()
        result = yield
        if result.excinfo is None and result.get_result().failed:
            is_late = call.excinfo is not None and _is_late(call.excinfo.value)
            left = _finalizers(item) if call.when == "teardown" else self._before
            closed = {node for node, count in self._before.items() if count and node not in left}
            for other, used in self._ended:
                if is_late or used & fixtures or not closed.isdisjoint(other.listchain()):
                    self._doubted[other.nodeid] = None
        if call.when == "teardown":
            defined = getattr(getattr(item, "_request", None), "_fixture_defs", {}).values()
            self._ended.append((item, {it for it in defined if it.scope != "function"}))
        else:
            self._before = _finalizers(item)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reported[report.nodeid] = None
        self._has_failure |= report.failed

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, None]:
        result = yield
        is_red = session.exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.INTERRUPTED)
        if result.excinfo is not None or (is_red and not self._has_failure):
            self._doubted.update(self._reported)
            self.speak()

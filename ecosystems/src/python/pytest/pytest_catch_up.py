"""Keeps a test from turning into a skip for want of the tests that rtrace left out.

No mark need say so. When a test skips that did not when it was recorded, the skip is set aside,
the tests that a full run has before it catch up, and it runs again.
"""

from __future__ import annotations

import sys
from collections.abc import Generator
from typing import Any

import pytest
from _pytest.runner import runtestprotocol
from _rtrace.markers import encode
from _rtrace.pytest_needs import Needs

# An attribute of each report on such a first attempt. It travels from xdist's workers too.
SET_ASIDE = "rtrace_set_aside"


class _Guard:
    def __init__(
        self, whole: list[pytest.Item], left_out: list[pytest.Item], needs: Needs, skips: set[bytes]
    ) -> None:
        self.whole, self.needs, self.skips = whole, needs, skips
        self.left_out = set(map(id, left_out))
        self.has_run: set[int] = set()
        self.due: tuple[pytest.Item, list[pytest.Item]] | None = None
        self.is_catching_up = False

    def missing(self, item: pytest.Item) -> list[pytest.Item]:
        """The tests before this one in a full run that have not run here."""
        place = next((at for at, other in enumerate(self.whole) if other is item), 0)
        before = [other for other in self.whole[:place] if id(other) not in self.has_run]
        if _is_worker(item):
            # The other selected tests are some other worker's.
            needed = self.needs.closure([item])
            return [other for other in before if id(other) in needed or id(other) in self.left_out]
        return before

    def is_suspect(self, item: pytest.Item, call: Any, report: Any) -> bool:
        if not report.skipped or call.when == "teardown":
            return False
        if hasattr(report, "wasxfail") and not _is_call_of_xfail(call):
            return False
        if self.is_catching_up or self.due or encode(item.nodeid) in self.skips:
            return False
        return not _is_skip_by_mark(item, call)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, None]:
        if call.when == "setup" and id(item) in self.has_run:
            _forget(item)
        result = yield
        self.has_run.add(id(item))
        if result.excinfo is not None:
            return
        report = result.get_result()
        missing = self.missing(item) if self.is_suspect(item, call, report) else []
        # A subtest has a report of its own, in the middle of the call.
        if missing and not _is_in_call():
            self.due = (item, missing)
            report.outcome, report.longrepr = "rerun", None
            vars(report).pop("wasxfail", None)
            setattr(report, SET_ASIDE, True)
            _tear_down_for(item, missing[0])
        elif is_due(item) and report.passed:
            report.outcome = "rerun"
            setattr(report, SET_ASIDE, True)


class Terminal:
    """Registered in every process, since xdist's controller shows its workers' reports."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: Any) -> tuple[str, str, str] | None:
        return ("", "", "") if hasattr(report, SET_ASIDE) else None


_guard: _Guard | None = None


def start(
    config: pytest.Config,
    whole: list[pytest.Item],
    left_out: list[pytest.Item],
    needs: Needs,
    skips: set[bytes],
) -> None:
    global _guard
    _guard = _Guard(whole, left_out, needs, skips)
    config.pluginmanager.register(_guard, "rtrace-catch-up")


def is_due(item: pytest.Item) -> bool:
    return _guard is not None and _guard.due is not None and _guard.due[0] is item


def run(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    assert _guard is not None and _guard.due is not None
    missing, _guard.due = _guard.due[1], None
    if not _is_worker(item):
        # Those that rtrace's order has put later need not run twice.
        items, early = item.session.items, set(map(id, missing))
        items[:] = [other for other in items if id(other) not in early]
        later = [after for other, after in zip(items, items[1:]) if other is item]
        nextitem = later[0] if later else None
    _guard.is_catching_up = True
    try:
        for test, after in zip([*missing, item], [*missing[1:], item, nextitem]):
            if _is_worker(item) and test is not item:
                # A worker may report only on the test that it was given.
                runtestprotocol(test, log=False, nextitem=after)
            else:
                test.config.hook.pytest_runtest_protocol(item=test, nextitem=after)
    finally:
        _guard.is_catching_up = False


def _is_skip_by_mark(item: pytest.Item, call: Any) -> bool:
    """A mark or a missing module has nothing to do with other tests."""
    # A condition in a string is evaluated only now.
    if any(isinstance(it, str) for mark in item.iter_markers("skipif") for it in mark.args):
        return False
    entries = call.excinfo.traceback if call.excinfo else []
    names = {(entry.frame.f_globals.get("__name__"), entry.name) for entry in entries}
    return not names.isdisjoint(
        {("_pytest.skipping", "pytest_runtest_setup"), ("_pytest.outcomes", "importorskip")}
    )


def is_declared_skip(item: pytest.Item, call: Any) -> bool:
    """Whether a skip, if this is one, was declared. An expected failure counts as one."""
    if call.excinfo.errisinstance((pytest.skip.Exception, pytest.xfail.Exception)):
        return _is_skip_by_mark(item, call)
    return item.get_closest_marker("xfail") is not None


def _is_call_of_xfail(call: Any) -> bool:
    return bool(call.excinfo and call.excinfo.errisinstance(pytest.xfail.Exception))


def _is_worker(item: pytest.Item) -> bool:
    return hasattr(item.config, "workerinput")


def _is_in_call() -> bool:
    frame: Any = sys._getframe()
    while frame is not None and frame.f_code.co_name != "pytest_runtest_call":
        frame = frame.f_back
    return frame is not None


def _tear_down_for(item: pytest.Item, following: pytest.Item) -> None:
    """Makes the coming tear-down keep what `following` shares with this test, and no more."""
    state: Any = item.session._setupstate

    def teardown_exact(*given: Any) -> None:
        __tracebackhide__ = True
        del state.teardown_exact
        state.teardown_exact(*given[:-1], following)

    state.teardown_exact = teardown_exact


def _forget(item: pytest.Item) -> None:
    """pytest-depends stops the session at a second result for one test."""
    for manager in getattr(sys.modules.get("pytest_depends"), "managers", ()):
        result = (manager._results or {}).get(item.nodeid)
        if result:
            result.results.clear()

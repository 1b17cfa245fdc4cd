"""Marks where pytest's tests, collectors and fixtures begin and end, and applies a selection."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Hashable
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import pytest
from _pytest.assertion import rewrite
from _rtrace import scopes, selection
from _rtrace.markers import WORST_LAST, Scan, mark


class _Session:
    """The outermost pytest of this process. One that a test starts belongs to that test."""

    config: pytest.Config | None = None
    unit = ""
    outcomes: list[str] | None = None
    skipped_any = False


def _scanning(plain: Callable[..., Any], folder: Callable[..., str]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        with Scan(folder(*arguments)):
            return plain(*arguments, **options)

    return call


def pytest_addoption(pluginmanager: Any) -> None:
    # This is before any conftest or installed plugin is loaded.
    if not scopes.runner and not scopes.watcher:
        scopes.watch()
        if scopes.watcher:
            scopes.watcher.watch_loader(rewrite.AssertionRewritingHook)
    # pytest looks for test folders before it collects. A conftest's own listings do count.
    folders: dict[str, Callable[..., str]] = {
        "_set_initial_conftests": lambda *_: os.getcwd(),
        "_get_directory": lambda path, *_: str(path),
        "_importconftest": lambda *_: "",
    }
    for name, folder in folders.items():
        if hasattr(pluginmanager, name):
            setattr(pluginmanager, name, _scanning(getattr(pluginmanager, name), folder))
    # It also asks of each folder that it walks whether that is a file, once.
    if hasattr(pluginmanager, "_get_directory"):
        pluginmanager._get_directory = lru_cache(None)(_scanning(pluginmanager._get_directory, str))


def pytest_configure(config: pytest.Config) -> None:
    if scopes.runner:
        return
    scopes.runner, _Session.config = "pytest", config
    mark("runner", name="pytest")
    # IDs are relative to pytest's root, so they need a unit where a script runs pytest elsewhere.
    root = Path(str(getattr(config, "rootpath", None) or getattr(config, "rootdir", "")))
    start = Path(scopes.place("start"))
    _Session.unit = "" if root in (start, *start.parents) else os.path.relpath(root, start)


def pytest_unconfigure(config: pytest.Config) -> None:
    if _Session.config is config:
        scopes.runner, _Session.config = "", None


def _fixture_id(definition: Any) -> str:
    return f"{definition.baseid}::{definition.argname}"


def _use_fixture(definition: Any) -> None:
    if getattr(definition, "scope", "function") != "function":
        mark("use", kind="fixture", id=_fixture_id(definition))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, None]:
    if collector.config is not _Session.config:
        yield
        return
    walks = isinstance(collector, (pytest.Session, getattr(pytest, "Directory", pytest.Session)))
    path = getattr(collector, "path", "")
    scopes.begin("collector", collector.nodeid)
    # Under --doctest-modules, every module of the project has a collector of another class.
    if scopes.watcher and type(collector) is pytest.Module:
        scopes.watcher.test_module = Path(path).stem
        # pytest looks at the file before it imports it.
        walks = True
    with Scan(str(path)) if walks else nullcontext():
        yield
    if scopes.watcher:
        scopes.watcher.test_module = ""
    scopes.end("collector", collector.nodeid)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_fixture_setup(fixturedef: Any, request: Any) -> Generator[None, Any, None]:
    if request.config is not _Session.config or fixturedef.scope == "function":
        yield
        return
    scopes.begin("fixture", _fixture_id(fixturedef))
    plain = request.getfixturevalue

    def getfixturevalue(argname: str) -> Any:
        __tracebackhide__ = True
        value = plain(argname)
        _use_fixture(getattr(request, "_fixture_defs", {}).get(argname))
        return value

    request.getfixturevalue = getfixturevalue
    yield
    del request.getfixturevalue
    scopes.end("fixture", _fixture_id(fixturedef))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, Any, None]:
    if item.config is not _Session.config:
        yield
        return
    name = item.nodeid
    outcomes = _Session.outcomes = []
    scopes.begin("test", name, _Session.unit)
    for collector in item.listchain()[:-1]:
        mark("use", kind="collector", id=collector.nodeid)
    result = yield
    _Session.outcomes = None
    if result.excinfo is None:
        outcome = max(outcomes, key=WORST_LAST.index, default="unknown")
    else:
        outcome = "interrupted" if result.excinfo[0] is KeyboardInterrupt else "failed"
    scopes.end("test", name, _Session.unit, outcome)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item: pytest.Item) -> None:
    if item.config is _Session.config:
        # By now this holds the fixtures that the test asked for by name, too.
        for definition in getattr(getattr(item, "_request", None), "_fixture_defs", {}).values():
            _use_fixture(definition)


def _groups(item: pytest.Item) -> list[Hashable]:
    """Its collectors, each followed by the parameters of the fixtures that live as long."""
    callspec = getattr(item, "callspec", None)
    lives = getattr(callspec, "_arg2scope", {})
    indices = getattr(callspec, "indices", {})
    groups: list[Hashable] = []
    for node in item.listchain()[:-1]:
        scope = type(node).__name__.lower()
        groups += [node, tuple((it, indices[it]) for it in lives if lives[it].value == scope)]
    return groups


class _Reports:
    """Registered for the outermost pytest alone, since a report does not say whose it is."""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if _Session.outcomes is not None:
            # A plugin that retries has an outcome of its own for an attempt that failed.
            _Session.outcomes.append(report.outcome if report.outcome in WORST_LAST else "failed")

    def pytest_deselected(self) -> None:
        if not _Session.skipped_any:
            mark("deselected", name="pytest")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, Any, None]:
        collected = list(items)
        verdicts = selection.choose(_Session.unit, [item.nodeid for item in collected])
        # The user's own filters and shards come first, so they see what they always see.
        yield
        unwanted = {id(item) for item, runs in zip(collected, verdicts or []) if not runs}
        skipped = [item for item in items if id(item) in unwanted]
        if skipped:
            _Session.skipped_any = True
            items[:] = [item for item in items if id(item) not in unwanted]
            config.hook.pytest_deselected(items=skipped)
            getattr(config, "workeroutput", {})["rtrace_skipped"] = True
        if verdicts is not None:
            items[:] = (
                selection.arrange(items, lambda it: (it.nodeid, _Session.unit), _groups) or items
            )

    @pytest.hookimpl(optionalhook=True, trylast=True)
    def pytest_testnodeready(self) -> None:
        # xdist's workers inherit from this process, which opens no more scopes.
        scopes.speak()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        _Session.skipped_any |= getattr(node, "workeroutput", {}).get("rtrace_skipped", False)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if _Session.skipped_any and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK


def pytest_sessionstart(session: pytest.Session) -> None:
    if session.config is _Session.config:
        session.config.pluginmanager.register(_Reports(), "rtrace")

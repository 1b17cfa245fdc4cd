"""Marks where pytest's tests, collectors and fixtures begin and end, and applies a selection."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Hashable
from functools import lru_cache
from pathlib import Path
from typing import Any

import pytest
from _pytest.assertion import rewrite
from _rtrace import pytest_cache, pytest_reads, scopes, selection, variables
from _rtrace import pytest_catch_up as catch_up
from _rtrace import pytest_whole_suite as whole_suite
from _rtrace.markers import WORST_LAST, Scan, encode, mark
from _rtrace.pytest_blame import Blame
from _rtrace.pytest_definitions import definitions
from _rtrace.pytest_needs import Needs


class _Session:
    """The outermost pytest of this process. One that a test starts belongs to that test."""

    config: pytest.Config | None = None
    unit = ""
    outcomes: list[str] | None = None
    needs = Needs([])
    blame = Blame("")
    skipped_any = False
    # The test's skip is the doing of a mark, or of a missing module.
    is_steady = False


def _scanning(plain: Callable[..., Any], folder: Callable[..., str]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        with Scan(folder(*arguments)):
            return plain(*arguments, **options)

    return call


def pytest_addoption(pluginmanager: Any) -> None:
    # This is before any conftest or installed plugin is loaded.
    variables.be_patient()
    pytest_cache.watch()
    if not scopes.runner and not scopes.watcher:
        scopes.watch()
        if scopes.watcher:
            from _rtrace.evidence import imports

            imports.watch_loader(scopes.watcher, rewrite.AssertionRewritingHook)
            pytest_reads.watch_settings()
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
    _Session.config, _Session.skipped_any = config, False
    # How one of xdist's workers ends has no bearing on the result.
    scopes.announce("pytest", exit_judges=not hasattr(config, "workerinput"))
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
        scopes.use("fixture", _fixture_id(definition))
        _hand_over(definition)


def _hand_over(definition: Any) -> None:
    result = getattr(definition, "cached_result", None)
    if scopes.watcher and result:
        file = getattr(getattr(definition.func, "__code__", None), "co_filename", "")
        is_projects = "-packages/" not in file
        scopes.watcher.hand_over(result[0], definition.argname, is_projects=is_projects)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, None]:
    if collector.config is not _Session.config:
        yield
        return
    walks = isinstance(collector, (pytest.Session, getattr(pytest, "Directory", pytest.Session)))
    # What another collector lists may end up in its tests.
    walks = walks and type(collector).collect.__module__.startswith("_pytest.")
    path = getattr(collector, "path", "")
    scopes.begin("collector", collector.nodeid)
    # Under --doctest-modules, every module of the project has a collector of another class.
    if scopes.watcher and type(collector) is pytest.Module:
        scopes.watcher.test_module = Path(path).stem
        # pytest looks at the file before it imports it.
        walks = True
    with Scan(str(path) if walks else ""):
        yield
    if scopes.watcher:
        scopes.watcher.test_module = ""
    scopes.end("collector", collector.nodeid)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_fixture_setup(fixturedef: Any, request: Any) -> Generator[None, Any, None]:
    if request.config is not _Session.config or fixturedef.scope == "function":
        yield
        return
    name = _fixture_id(fixturedef)
    scopes.begin("fixture", name)
    # Finalisers run last first, so this one and a later one stand around the tear-down.
    fixturedef.addfinalizer(lambda: scopes.end("fixture", name))
    for other in fixturedef.argnames:
        _use_fixture(getattr(request, "_fixture_defs", {}).get(other))
    plain = request.getfixturevalue

    def getfixturevalue(argname: str) -> Any:
        __tracebackhide__ = True
        value = plain(argname)
        _use_fixture(getattr(request, "_fixture_defs", {}).get(argname))
        return value

    request.getfixturevalue = getfixturevalue
    yield
    del request.getfixturevalue
    fixturedef.addfinalizer(lambda: _tear_down(fixturedef, name))
    _hand_over(fixturedef)
    scopes.end("fixture", name)


def _tear_down(definition: Any, name: str) -> None:
    scopes.begin("fixture", name, again=True)
    if scopes.watcher and definition.cached_result:
        scopes.watcher.let_go(definition.cached_result[0])


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(
    item: pytest.Item, nextitem: pytest.Item | None
) -> Generator[None, Any, None]:
    if item.config is not _Session.config:
        yield
        return
    name = item.nodeid
    outcomes = _Session.outcomes = []
    _Session.is_steady = False
    scopes.begin("test", name, _Session.unit)
    for collector in item.listchain()[:-1]:
        scopes.use("collector", collector.nodeid)
    if scopes.watcher:
        _describe(scopes.watcher, item)
    result = yield
    _Session.outcomes = None
    if result.excinfo is not None:
        outcome = "interrupted" if result.excinfo[0] is KeyboardInterrupt else "failed"
    elif catch_up.is_due(item) and "failed" not in outcomes:
        outcome = "interrupted"
    else:
        outcome = max(outcomes, key=WORST_LAST.index, default="skipped")
    for needed in _Session.needs.of(item):
        mark("needs", id=needed.nodeid, unit=_Session.unit)
    scopes.end("test", name, _Session.unit, outcome, is_steady=_Session.is_steady)
    _Session.blame.speak()
    if result.excinfo is None and catch_up.is_due(item):
        catch_up.run(item, nextitem)


def _describe(watcher: Any, item: pytest.Item) -> None:
    """What pytest looks up for a test, and what it hands to it that other tests may share."""
    names = [node.name.partition("[")[0] for node in item.listchain() if "::" in node.nodeid]
    watcher.scope.names.update(names, getattr(item, "fixturenames", ()))
    for name, value in getattr(getattr(item, "callspec", None), "params", {}).items():
        watcher.hand_over(value, name)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item: pytest.Item) -> None:
    if item.config is _Session.config:
        # By now this holds the fixtures that the test asked for by name, too.
        used = getattr(getattr(item, "_request", None), "_fixture_defs", {})
        for definition in used.values():
            _use_fixture(definition)
        if scopes.watcher:
            scopes.watcher.scope.names.update(used)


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
        if _Session.outcomes is not None and not hasattr(report, catch_up.SET_ASIDE):
            # A plugin that retries has an outcome of its own for an attempt that failed.
            outcome = report.outcome if report.outcome in WORST_LAST else "failed"
            # Under --setup-only, a test is set up and torn down but never called.
            if outcome != "passed" or report.when == "call":
                _Session.outcomes.append(outcome)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> None:
        if call.excinfo is not None and call.when != "teardown":
            _Session.is_steady = catch_up.is_declared_skip(item, call)

    def pytest_deselected(self) -> None:
        if not _Session.skipped_any:
            mark("deselected", name="pytest")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, Any, None]:
        collected = list(items)
        ids = [item.nodeid for item in collected]
        # The user's own filters and shards come first, so they see what they always see.
        yield
        group = getattr(config, "workerinput", {}).get("testrunuid", "")
        scopes.judge_imports(lambda: definitions(items, _Session.unit), group)
        verdicts = scopes.choose(_Session.unit, ids)
        needs = _Session.needs = Needs(collected)
        needs.follow_calls()
        if verdicts is None:
            return
        whole = list(items)
        skips = selection.recorded_skips(_Session.unit)
        unwanted = {
            id(item)
            for item, runs in zip(collected, verdicts)
            if not runs and not _may_run_now(item, skips or set())
        }
        wanted = needs.closure([item for item in whole if id(item) not in unwanted])
        left_out = [item for item in whole if id(item) not in wanted]
        if left_out:
            _leave_out(config, left_out)
            items[:] = [item for item in whole if id(item) in wanted]
            config.hook.pytest_deselected(items=left_out)
            getattr(config, "workeroutput", {})["rtrace_skipped"] = True
        arranged = selection.arrange(items, lambda it: (it.nodeid, _Session.unit), _groups)
        if arranged:
            items[:] = needs.keep_order(items, arranged)
        if skips is not None and items != whole:
            catch_up.start(config, whole, left_out, needs, skips)

    @pytest.hookimpl(optionalhook=True, trylast=True)
    def pytest_testnodeready(self) -> None:
        # xdist's workers inherit from this process, which opens no more scopes.
        scopes.speak()
        variables.settle()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if getattr(node, "workeroutput", {}).get("rtrace_skipped", False):
            _leave_out(node.config, [])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if _Session.skipped_any and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK


def _may_run_now(item: pytest.Item, skips: set[bytes]) -> bool:
    """A condition can depend on what no recording shows, such as the date."""
    if encode(item.nodeid) not in skips or item.get_closest_marker("skip"):
        return False
    conditions = [it for mark in item.iter_markers("skipif") for it in mark.args]
    is_expected_to_fail = item.get_closest_marker("xfail") is not None
    return not is_expected_to_fail and not any(it is True for it in conditions)


class _Files:
    """A plugin that makes tests of a file may look around for them, which is no search."""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collect_file(self, file_path: Path) -> Generator[None, Any, None]:
        with Scan(str(file_path)):
            yield


def _leave_out(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not _Session.skipped_any:
        _Session.skipped_any = True
        selection.note_left_out()
        whole_suite.spare(config, items)


def pytest_sessionstart(session: pytest.Session) -> None:
    if session.config is _Session.config:
        plugins = session.config.pluginmanager
        if scopes.watcher:
            for title, value in (("config", session.config), ("session", session)):
                scopes.watcher.undisturbed(scopes.watcher.roots.add_runners, value, title)
        pytest_reads.watch_snapshots()
        plugins.register(_Reports(), "rtrace")
        plugins.register(catch_up.Terminal(), "rtrace-terminal")
        _Session.blame = Blame(_Session.unit)
        plugins.register(_Session.blame, "rtrace-blame")
        # Before pytest 7, the hook has no such argument.
        if hasattr(pytest, "version_tuple"):
            plugins.register(_Files(), "rtrace-files")

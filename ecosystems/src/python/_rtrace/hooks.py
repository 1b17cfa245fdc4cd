"""What happens when a runner, or a module that scans folders for one, is imported."""

from __future__ import annotations

import os
import sys

from . import importer, variables
from .markers import Scan, mark

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

FOLDER = os.path.dirname(os.path.dirname(__file__))


def install() -> None:
    if os.access(FOLDER + "/recording", os.F_OK):
        variables.install()
    hooks = {
        "coverage.sqldata": _hide_from_coverage,
        "coverage.cmdline": _spare_coverage_threshold,
        "_pytest.config": _add_pytest_plugin,
        "unittest": _add_unittest_plugin,
        "django.core.management": _watch_django_from_its_start,
        "tox.tox_env.api": _pass_through_tox,
        "importlib.metadata": _narrow_metadata_scan,
        "importlib_metadata": _narrow_metadata_scan,
    }
    importer.install({name: _guarded(name, hook) for name, hook in hooks.items()})
    # A .pth file may have imported one already.
    for name, hook in hooks.items():
        if name in sys.modules:
            _guarded(name, hook)(sys.modules[name])


def _guarded(name: str, hook: Callable[[Any], None]) -> Callable[[ModuleType], None]:
    def call(module: ModuleType) -> None:
        try:
            hook(module)
        except Exception as error:
            mark("gap", message=f"the Python hook does not know this version of {name}: {error!r}")

    return call


def _add_pytest_plugin(config: Any) -> None:
    config.default_plugins += ("_rtrace.pytest_plugin",)


def _add_unittest_plugin(_: Any) -> None:
    __import__("_rtrace.unittest_plugin", fromlist=["install"]).install()


def _watch_django_from_its_start(management: Any) -> None:
    """`manage.py test` imports the settings and every app before it looks for tests."""
    plain = management.ManagementUtility.__init__

    def __init__(self: Any, *arguments: Any, **options: Any) -> None:
        plain(self, *arguments, **options)
        if self.argv[1:2] == ["test"]:
            __import__("_rtrace.scopes", fromlist=["watch"]).watch()

    management.ManagementUtility.__init__ = __init__


def _hide_from_coverage(sqldata: Any) -> None:
    """These files would lower the total, and are gone by the time of a later report."""
    folders = (FOLDER + "/", os.path.realpath(FOLDER) + "/")

    def without_ours(plain: Callable[..., None]) -> Callable[..., None]:
        def add(self: object, *given: dict[str, Any], **named: dict[str, Any]) -> None:
            (data,) = (*given, *named.values())
            plain(self, {file: it for file, it in data.items() if not file.startswith(folders)})

        return add

    for name in ("add_lines", "add_arcs"):
        setattr(sqldata.CoverageData, name, without_ours(getattr(sqldata.CoverageData, name)))


def _spare_coverage_threshold(cmdline: Any) -> None:
    """For a `coverage report` or the like that follows the tests in one command."""
    from . import selection

    if not selection.has_left_out():
        return
    plain = cmdline.CoverageScript.command_line
    no_data = getattr(sys.modules.get("coverage.exceptions"), "NoDataError", ())

    def should_fail_under(_: float, threshold: float, *__: object) -> bool:
        if threshold:
            print(selection.NOT_CHECKED, file=sys.stderr)
        return False

    def command_line(self: object, words: list[str]) -> Any:
        try:
            return plain(self, words)
        except no_data:
            print("rtrace: there is no coverage data, since tests were left out", file=sys.stderr)
            return 0

    cmdline.should_fail_under = should_fail_under
    if sys.argv[1:2] != ["run"]:
        cmdline.CoverageScript.command_line = command_line


def _pass_through_tox(api: Any) -> None:
    plain = api.ToxEnv.environment_variables.fget

    def environment_variables(self: object) -> dict[str, str]:
        passed: dict[str, str] = plain(self)
        theirs = [entry for entry in [passed.get("PYTHONPATH")] if entry]
        if not "".join(theirs).startswith(FOLDER):
            passed["PYTHONPATH"] = ":".join([FOLDER, *theirs])
        for name in ("RTRACE_DETAIL", "RTRACE_SELECTION", "RTRACE_TEST"):
            if name in os.environ:
                passed[name] = os.environ[name]
        return passed

    api.ToxEnv.environment_variables = property(environment_variables)


def _narrow_metadata_scan(metadata: Any) -> None:
    if not hasattr(metadata, "FastPath"):
        return
    plain = metadata.FastPath.children

    def children(self: Any) -> object:
        with Scan(importer.absolute(str(self.root)), only="*-info|*-INFO"):
            return plain(self)

    metadata.FastPath.children = children

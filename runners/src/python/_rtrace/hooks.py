"""What happens when a runner, or a module that scans folders for one, is imported."""

from __future__ import annotations

import os
import sys

from . import importer
from .markers import Scan, mark

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

FOLDER = os.path.dirname(os.path.dirname(__file__))


def install() -> None:
    hooks = {
        "_pytest.config": _add_pytest_plugin,
        "unittest": _add_unittest_plugin,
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


def _pass_through_tox(api: Any) -> None:
    plain = api.ToxEnv.environment_variables.fget

    def environment_variables(self: object) -> dict[str, str]:
        variables: dict[str, str] = plain(self)
        theirs = [entry for entry in [variables.get("PYTHONPATH")] if entry]
        if not "".join(theirs).startswith(FOLDER):
            variables["PYTHONPATH"] = ":".join([FOLDER, *theirs])
        for name in ("RTRACE_DETAIL", "RTRACE_SELECTION", "RTRACE_TEST"):
            if name in os.environ:
                variables[name] = os.environ[name]
        return variables

    api.ToxEnv.environment_variables = property(environment_variables)


def _narrow_metadata_scan(metadata: Any) -> None:
    if not hasattr(metadata, "FastPath"):
        return
    plain = metadata.FastPath.children

    def children(self: Any) -> object:
        with Scan(importer.absolute(str(self.root)), only="*-info|*-INFO"):
            return plain(self)

    metadata.FastPath.children = children

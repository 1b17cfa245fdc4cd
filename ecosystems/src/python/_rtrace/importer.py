"""Shows the tracer which names the importer wanted.

The importer lists a folder once and answers from that list. Left alone, any new file there would
select every test, or with the list ignored, a new module would select none.
"""

from __future__ import annotations

import sys
from posix import access, getcwd, stat

from .markers import Scan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# Installed packages change seldom, so their plain listings are cheaper.
_INSTALLED = (sys.prefix + "/lib", sys.base_prefix + "/lib")


def _is_listed(folder: str) -> bool:
    """A package that comes or goes is no change for those beside it."""
    return folder.startswith(_INSTALLED) and not folder.endswith("-packages")


def absolute(folder: str) -> str:
    if folder.startswith("/"):
        return folder
    try:
        return getcwd() + "/" + folder
    except OSError:
        return ""


def install(after_import: dict[str, Callable[[ModuleType], None]]) -> None:
    """Also calls each function of `after_import` once the module of that name has loaded."""
    finder: Any = sys.modules["_frozen_importlib_external"].FileFinder
    plain_find_spec, plain_fill_cache = finder.find_spec, finder._fill_cache

    def find_spec(self: Any, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        if not _is_listed(self.path):
            _look_for(self.path + "/" + fullname.rpartition(".")[2], self._loaders)
        spec: ModuleSpec | None = plain_find_spec(self, fullname, target)
        if spec is not None and not self.path.startswith(_INSTALLED):
            _pass_over_old_bytecode(spec)
        if spec is not None and spec.loader is not None and fullname in after_import:
            _call_after(spec.loader, after_import[fullname])
        return spec

    def fill_cache(self: Any) -> None:
        with Scan("" if _is_listed(self.path) else absolute(self.path)):
            plain_fill_cache(self)

    finder.find_spec, finder._fill_cache = find_spec, fill_cache


def _look_for(stem: str, loaders: list[tuple[str, object]]) -> None:
    try:
        access(stem, 0)
        for suffix, _ in loaders:
            access(stem + suffix, 0)
    except ValueError:
        pass  # No file can have this name.


def may_be_stale(bytecode: Any, source: Any) -> bool:
    """Python's own check misses an edit that keeps the size and the second, or sets the time."""
    try:
        return stat(bytecode).st_mtime_ns < stat(source).st_ctime_ns
    except (OSError, ValueError):
        return False


def _pass_over_old_bytecode(spec: ModuleSpec) -> None:
    loader: Any = spec.loader
    if type(loader).__name__ != "SourceFileLoader" or not spec.cached:
        return

    def get_data(path: str) -> Any:
        del loader.get_data
        if path == spec.cached:
            raise OSError(path)
        return loader.get_data(path)

    if may_be_stale(spec.cached, spec.origin):
        loader.get_data = get_data


def _call_after(loader: Any, hook: Callable[[ModuleType], None]) -> None:
    def exec_module(module: ModuleType) -> None:
        del loader.exec_module
        loader.exec_module(module)
        hook(module)

    loader.exec_module = exec_module

"""Gives each import a scope, and tells the watcher who imports what."""

from __future__ import annotations

import builtins
import sys
from _thread import get_ident
from collections.abc import Callable, Sequence
from posix import access
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

from .. import scopes
from ..markers import Scan
from . import code

if TYPE_CHECKING:
    from .watcher import Watcher

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _as_importer(function: _Function) -> _Function:
    """Warnings and tracebacks leave out the importer's frames, which they know by this name."""
    function.__code__ = function.__code__.replace(co_filename="<frozen importlib._bootstrap>")
    return function


class _Import:
    """The standard library and each installed package get one scope, however many modules load."""

    def __init__(self, watcher: Watcher, name: str) -> None:
        self.watcher = watcher
        self.name = name
        self.has_scope = False

    def __enter__(self) -> None:
        watcher, package = self.watcher, self.name.partition(".")[0]
        is_test_module = not watcher.imports and self.name.rpartition(".")[2] == watcher.test_module
        is_library = _is_library(package)
        is_within = watcher.scope.kind == "module" and (
            (is_library and watcher.scope.is_quiet)
            or watcher.speech.packages.get(watcher.scope.id) == package
        )
        self.has_scope = not is_within
        is_installed = not is_test_module and not is_library and _is_installed(package)
        if is_library or is_installed:
            watcher.loading.note_first_import(self.name, is_library=is_library)
        if self.has_scope:
            is_lazy = (
                package in watcher.speech.sources and watcher.is_in_test() and not is_test_module
            )
            is_shared = not (is_test_module or is_installed or is_lazy)
            scopes.begin("module", self.name, is_shared=is_shared)
            scope = watcher.scope
            scope.is_quiet, scope.is_test_module, scope.is_lazy = (
                is_library,
                is_test_module,
                is_lazy,
            )
            if is_test_module:
                watcher.accesses.vouch_for_search(self.name)
            elif is_installed:
                watcher.sources.load_package(self.name, package)
        watcher.imports.append(self.name)
        watcher.roots.forget(self.name)

    def __exit__(self, *_: object) -> None:
        self.watcher.imports.pop()
        if self.has_scope:
            if self.watcher.scope.is_lazy and self.name not in self.watcher.speech.sources:
                # An extension module has no importers on record.
                self.watcher.speech.mark("share")
            scopes.end("module", self.name)


class _Load:
    def __init__(self, watcher: Watcher, module: ModuleType, names: dict[str, Any]) -> None:
        self.watcher, self.module, self.names = watcher, module, names
        self.name = str(names.get("__name__"))

    def __enter__(self) -> None:
        self.watcher.sources.load_source(self.name, self.names["__file__"])

    def __exit__(self, error: object, *_: object) -> None:
        sources = self.watcher.sources
        sources.loading.pop()
        if error is None:
            self.watcher.undisturbed(sources.finish_source, self.name, self.module, self.names)
        elif error in (ImportError, AttributeError, NameError):
            # Any new name might mend it.
            self.watcher.scope.is_blind = True


_homes: dict[str, str] = {}


def _home(package: str) -> str:
    """The folder of `sys.path` that a top-level name is likely to come from."""
    home = _homes.get(package)
    if home is None:
        with Scan("/"):
            found = (it for it in sys.path if type(it) is str and _has(it or ".", package))
            home = _homes[package] = next(found, "")
    return home


def _has(folder: str, package: str) -> bool:
    return any(access(f"{folder}/{package}{end}", 0) for end in (".py", "/__init__.py"))


def _is_library(package: str) -> bool:
    home = _home(package)
    if home:
        return home + "/" == code.LIBRARY_FOLDER
    return package.startswith("_") or package in sys.builtin_module_names


def _is_installed(package: str) -> bool:
    return _home(package).endswith("-packages") and package not in code.copies


def install(watcher: Watcher) -> None:
    bootstrap: Any = sys.modules["_frozen_importlib"]
    plain_import: Any = builtins.__import__
    plain_find_and_load, plain_by_name = bootstrap._find_and_load, bootstrap._gcd_import

    @_as_importer
    def __import__(
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        try:
            module = plain_import(name, globals, locals, fromlist, level)
        except BaseException as error:
            # Takes this frame out of the traceback, from Python 3.11.
            BaseException.with_traceback(error, error.__traceback__ and error.__traceback__.tb_next)
            raise
        # A statement always passes its globals, and never an empty list.
        is_statement = globals is not None and (fromlist is None or bool(fromlist))
        whole = _absolute(name, level and globals.get("__package__"), level)
        others = [f"{whole}.{item}" for item in fromlist] if fromlist else [name.partition(".")[0]]
        watcher.sources.note_import(
            [whole, *others], globals.get("__file__", "") if is_statement else None
        )
        return module

    @_as_importer
    def _gcd_import(name: str, package: str | None = None, level: int = 0) -> Any:
        module = plain_by_name(name, package, level)
        watcher.sources.note_import([_absolute(name, package, level)])
        return module

    @_as_importer
    def _find_and_load(name: str, *rest: Any, **options: Any) -> Any:
        if name in sys.modules or get_ident() != watcher.thread:
            return plain_find_and_load(name, *rest, **options)
        with _Import(watcher, name):
            return plain_find_and_load(name, *rest, **options)

    builtins.__import__ = __import__
    bootstrap._gcd_import, bootstrap._find_and_load = _gcd_import, _find_and_load
    watch_loader(watcher, vars(sys.modules["_frozen_importlib_external"])["_LoaderBasics"])


def watch_loader(watcher: Watcher, loader: Any) -> None:
    plain = loader.exec_module

    @_as_importer
    def exec_module(self: Any, module: ModuleType) -> None:
        # A lazy module loads as soon as it is asked for an attribute.
        names = object.__getattribute__(module, "__dict__")
        name, source = names.get("__name__"), names.get("__file__")
        if not watcher.files.is_source(source) or get_ident() != watcher.thread:
            if type(source) is str and code.package_of(source) and get_ident() == watcher.thread:
                watcher.sources.load_package(
                    name, code.package_of(source), source, names.get("__cached__")
                )
            plain(self, module)
        elif watcher.imports[-1:] == [name]:
            with _Load(watcher, module, names):
                plain(self, module)
        else:
            with _Import(watcher, str(name)), _Load(watcher, module, names):
                plain(self, module)
            watcher.sources.note_import([name])

    loader.exec_module = exec_module


def _absolute(name: str, package: Any, level: int) -> str:
    if not level or not isinstance(package, str):
        return name
    return f"{package.rsplit('.', level - 1)[0]}.{name}".rstrip(".")

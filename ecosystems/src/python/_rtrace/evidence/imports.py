"""Gives each import a scope, and tells the watcher who imports what."""

from __future__ import annotations

import builtins
import sys
from _thread import get_ident
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

from .. import scopes

if TYPE_CHECKING:
    from .watcher import Watcher

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _as_importer(function: _Function) -> _Function:
    """Warnings and tracebacks leave out the importer's frames, which they know by this name."""
    function.__code__ = function.__code__.replace(co_filename="<frozen importlib._bootstrap>")
    return function


class _Import:
    def __init__(self, watcher: Watcher, name: str) -> None:
        self.watcher = watcher
        self.name = name
        self.is_test_module = not watcher.imports and name.rpartition(".")[2] == watcher.test_module

    def __enter__(self) -> None:
        scopes.begin("module", self.name, is_shared=not self.is_test_module)
        self.watcher.imports.append(self.name)

    def __exit__(self, *_: object) -> None:
        self.watcher.imports.pop()
        scopes.end("module", self.name)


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
        watcher.note_import([whole, *others], by_name=not is_statement)
        return module

    @_as_importer
    def _gcd_import(name: str, package: str | None = None, level: int = 0) -> Any:
        module = plain_by_name(name, package, level)
        watcher.note_import([_absolute(name, package, level)], by_name=True)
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
        if not watcher.is_source(source) or get_ident() != watcher.thread:
            plain(self, module)
        elif watcher.imports[-1:] == [name]:
            with watcher.load(name, source):
                plain(self, module)
        else:
            with _Import(watcher, str(name)), watcher.load(name, source):
                plain(self, module)
            watcher.note_import([name], by_name=True)

    loader.exec_module = exec_module


def _absolute(name: str, package: Any, level: int) -> str:
    if not level or not isinstance(package, str):
        return name
    return f"{package.rsplit('.', level - 1)[0]}.{name}".rstrip(".")

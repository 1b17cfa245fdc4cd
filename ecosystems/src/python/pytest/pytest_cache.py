"""pytest's caches are left out of manifests, so nothing may come from them unseen."""

from __future__ import annotations

import sys
from typing import Any

from _pytest.assertion import rewrite
from _pytest.cacheprovider import Cache
from _rtrace import importer
from _rtrace.markers import mark

_MESSAGE = "it used what was kept in pytest's cache, and rtrace did not see where that came from"
_plain_get, _plain_mkdir = Cache.get, getattr(Cache, "mkdir", None)
_plain_read_pyc = rewrite._read_pyc


def _read_pyc(source: Any, pyc: Any, *rest: Any, **options: Any) -> Any:
    if "-packages/" not in str(source) and importer.may_be_stale(pyc, source):
        return None
    return _plain_read_pyc(source, pyc, *rest, **options)


def _note_hit() -> None:
    # What pytest and installed plugins keep there is about which tests to run.
    file = sys._getframe(2).f_code.co_filename
    if "-packages/" not in file and "/_pytest/" not in file:
        mark("gap", message=_MESSAGE)


def _get(self: Cache, key: str, default: Any) -> Any:
    __tracebackhide__ = True
    value = _plain_get(self, key, default)
    if value is not default:
        _note_hit()
    return value


def _mkdir(self: Cache, name: str) -> Any:
    __tracebackhide__ = True
    folder = _plain_mkdir(self, name)  # type: ignore[misc]
    if any(folder.iterdir()):
        _note_hit()
    return folder


def watch() -> None:
    rewrite._read_pyc = _read_pyc
    Cache.get = _get  # type: ignore[method-assign]
    if _plain_mkdir:
        Cache.mkdir = _mkdir  # type: ignore[method-assign]

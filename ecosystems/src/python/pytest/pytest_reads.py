"""Files of which pytest or a plugin reads more than any test depends on."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any

from _pytest.config import findpaths
from _rtrace import scopes
from _rtrace.markers import mark


def watch_settings() -> None:
    """Of a file that it shares with other tools, pytest uses only its own table."""
    # The first is from pytest 9.2.
    names = ("_parse_toml_file", "load_config_dict_from_file")
    _load_in_part(next((it for it in names if hasattr(findpaths, it)), ""), "pyproject.toml")
    _load_in_part("_parse_ini_config", "tox.ini", "setup.cfg")


def _load_in_part(function: str, *files: str) -> None:
    plain: Any = getattr(findpaths, function, None)

    def load(file: Any) -> Any:
        __tracebackhide__ = True
        name = os.path.basename(file)
        if name not in files:
            return plain(file)
        # An import in between would part the read from its marker.
        with contextlib.suppress(ImportError):
            if name.endswith(".toml"):
                __import__("tomllib" if sys.version_info >= (3, 11) else "tomli")
        scopes.begin("collector", name, is_shared=True)
        mark("load", source=os.path.abspath(file))
        try:
            return plain(file)
        finally:
            scopes.end("collector", name)

    if plain:
        setattr(findpaths, function, load)


def watch_snapshots() -> None:
    """syrupy reads every snapshot in a folder, only to find those that no test uses."""
    extension: Any = getattr(sys.modules.get("syrupy.extensions.base"), "__dict__", {})
    session: Any = getattr(sys.modules.get("syrupy.session"), "SnapshotSession", None)
    for owner in extension.values():
        if isinstance(owner, type) and "discover_snapshots" in vars(owner):
            _search(owner, "discover_snapshots", _list_folders)
    if hasattr(session, "finish"):
        _search(session, "finish", lambda *_: None)


def _search(owner: type, name: str, afterwards: Callable[[Any], None]) -> None:
    plain = vars(owner)[name]
    if plain.__module__ == __name__:
        return

    def search(*arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        mark("discover")
        try:
            found = plain(*arguments, **options)
        finally:
            mark("end-discover")
        afterwards(found)
        return found

    setattr(owner, name, search)


def _list_folders(collections: Any) -> None:
    """A new file that no test uses fails the run, so some test has to notice it."""
    for folder in {os.path.dirname(it.location) for it in collections}:
        listing = os.listdir(folder)
        if scopes.watcher and listing:
            scopes.watcher.accesses.vouch_for_look(folder)

"""Which functions on the stack could keep what is read beneath them."""

from __future__ import annotations

import os
from types import CodeType, FrameType

# Could keep something.
USER = 0
# Only passes data on.
PLAIN = 1
# Keeps things in ways that are not watched.
RUNNER = 2
# Below this, the stack is the runner's or the importer's.
BOTTOM = 3
# Can store its result so that it is never called again.
SELF_CACHING = 4

_LIBRARY = os.path.dirname(os.__file__) + "/"
_OWN = os.path.dirname(os.path.dirname(__file__)) + "/"
_PLAIN = """
    _collections_abc _pyio asyncio/ bz2 codecs compression/ contextlib csv filecmp genericpath glob
    gzip importlib/_common importlib/readers importlib/resources importlib/resources/ json/ lzma os
    pathlib pathlib/ pickle pkgutil posixpath shutil subprocess tarfile tempfile tokenize tomllib/
    unittest/mock xml/ zipfile zipfile/
""".split()  # noqa: SIM905
_PLAIN_FILES = tuple(_LIBRARY + name + ("" if name[-1] == "/" else ".py") for name in _PLAIN)
_PLAIN_FROZEN = {f"<frozen {name}>" for name in _PLAIN}
_BOTTOM_FILES = ("<frozen importlib._b", _LIBRARY + "unittest/suite.py", _LIBRARY + "unittest/loa")
_SELF_CACHING = {"__get__", "__getattr__", "__getattribute__", "__missing__"}

# By `id`, since to hash code is slow. Holding the code keeps its `id` its own.
_kinds: dict[int, int] = {}
codes: dict[int, CodeType] = {}


def kind_of(code: CodeType) -> int:
    key = id(code)
    kind = _kinds.get(key)
    if kind is None:
        codes[key] = code
        kind = _kinds[key] = _classify(code)
    return kind


def _classify(code: CodeType) -> int:
    file = code.co_filename
    if file.startswith(_BOTTOM_FILES) or "/pluggy/" in file:
        return BOTTOM
    if code.co_name in _SELF_CACHING:
        return SELF_CACHING
    if file.startswith((_OWN, *_PLAIN_FILES)) or file in _PLAIN_FROZEN:
        return PLAIN
    return RUNNER if "/_pytest/" in file or file.startswith(_LIBRARY + "unittest/") else USER


def keepers(frame: FrameType | None) -> list[tuple[CodeType, FrameType]] | None:
    """The frames that could keep what is read now, or None if something unwatched could."""
    found: list[tuple[CodeType, FrameType]] = []
    while frame is not None:
        code = frame.f_code
        kind = _kinds.get(id(code))
        if kind is None:
            kind = kind_of(code)
        if kind == USER:
            found.append((code, frame))
        elif kind == BOTTOM:
            break
        elif kind == SELF_CACHING or (kind == RUNNER and not found):
            return None
        frame = frame.f_back
    return found or None


def running(frame: FrameType | None, *, past_imports: bool = False) -> list[FrameType]:
    """The user's frames above the runner."""
    found = []
    while frame is not None:
        code = frame.f_code
        kind = kind_of(code)
        if kind in (USER, SELF_CACHING):
            found.append(frame)
        elif kind == BOTTOM and not (past_imports and code.co_filename.startswith("<")):
            break
        frame = frame.f_back
    return found

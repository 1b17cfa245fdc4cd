"""Reports which environment variables are read. `docs/narrowing.md` states the rule.

`os.environ` passes each name through its `encodekey` before it looks it up. A hook there has
returned by the time of a `KeyError`, so no traceback shows it.
"""

from __future__ import annotations

import os
import sys

from .markers import mark

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

_OWN = os.path.dirname(os.path.dirname(__file__)) + "/"
_LIBRARY = os.path.dirname(os.__file__) + "/"
# These only pass a call on.
_MAPPING = {__file__, _LIBRARY + "copy.py"}
# Their code may be frozen, or spell its path as it was before `site` tidied it.
_MAPPING |= {function.__code__.co_filename for function in (os.getenv, type(os.environ).get)}
# These go through the variables only to hand them to a child, or to put them back later.
_COPIERS = (_LIBRARY + "subprocess.py", _LIBRARY + "unittest/mock.py", _OWN)
_COPYING_PACKAGES = ("_pytest", "coverage", "execnet", "mock", "pytest_cov", "tox", "xdist")
_PROXIES = ("all", "ftp", "http", "https", "no", "socks", "ws", "wss")
_SPAWNS = {"subprocess.Popen": 3, "os.posix_spawn": 2, "os.exec": 2, "os.spawn": 3}
# After one of these, a process may well be killed before it exits.
_WAITS = ("socket.bind", "socket.connect", "os.kill", "time.sleep")
_FOR_ITER = 93 if sys.version_info < (3, 13) else None


class _Walk:
    """One pass through the variables. Each name that it gives out is a new object."""

    def __init__(self) -> None:
        self.names: dict[int, object] = {}
        self.put_back = 0

    def is_in(self, environment: Any) -> bool:
        return 2 * sum(id(name) in self.names for name in environment) > len(self.names)


class _State:
    reported: set[str] = set()  # noqa: RUF012
    has_read_all = False
    # The latest walk, whose look-ups are no reads of their own.
    latest = _Walk()
    # The walks that may yet turn out to be a copy for a child, or to be put back.
    doubtful: list[_Walk] = []  # noqa: RUF012
    is_listening = False
    # A runner calls `settle` before each test ends.
    is_patient = False
    is_fork = False


def install() -> None:
    for environment in (os.environ, os.environb):
        _watch_names(environment)
    kind: Any = type(os.environ)
    plain_repr = kind.__repr__

    def __iter__(self: Any) -> Iterator[Any]:
        walk = _State.latest = _Walk()
        keys = list(self._data)
        _judge(walk, _caller(), keys)
        for key in keys:
            # `os.environb` would give out the same objects each time.
            name = self.decodekey(bytes(bytearray(key)) if isinstance(key, bytes) else key)
            walk.names[id(name)] = name
            yield name

    def __repr__(self: Any) -> Any:
        if not _only_copies(_caller()):
            _read_all()
        return plain_repr(self)

    kind.__iter__, kind.__repr__ = __iter__, __repr__
    os.register_at_fork(after_in_child=lambda: setattr(_State, "is_fork", True))


def be_patient() -> None:
    _State.is_patient = True


def settle() -> None:
    """A copy that has gone nowhere by now was made to be read."""
    if _State.doubtful:
        _read_all()


def _watch_names(environment: Any) -> None:
    plain = environment.encodekey
    kind = str if environment is os.environ else bytes

    def encodekey(name: Any) -> Any:
        if isinstance(name, kind) and (_State.doubtful or name not in reported):
            _note(name, sys._getframe(1).f_code.co_name, reported)
        return plain(name)

    reported: set[Any] = set()
    environment.encodekey = encodekey


def _note(name: Any, method: str, reported: set[Any]) -> None:
    if method == "__setitem__":
        for walk in list(_State.doubtful):
            walk.put_back += id(name) in walk.names
            if 2 * walk.put_back > len(walk.names):
                _clear(walk)
    elif method == "__getitem__" and name not in reported:
        if id(name) in _State.latest.names:
            # A name of one letter is always the same object, so it is passed over only once.
            if len(name) == 1:
                _State.latest.names.pop(id(name), None)
            return
        file = _file(_caller())
        # pytest only asks whether it is in a CI job, and the number differs in each.
        is_idle = "/_pytest/" in file and os.fsdecode(name) == "BUILD_NUMBER"
        if not is_idle and not file.startswith(_OWN):
            reported.add(name)
            _report(os.fsdecode(name))


def _report(name: str) -> None:
    if name and name not in _State.reported:
        _State.reported.add(name)
        mark("variable", name=name)


def _caller() -> FrameType | None:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_filename in _MAPPING:
        frame = frame.f_back
    return frame


def _file(frame: FrameType | None) -> str:
    return frame.f_code.co_filename if frame else ""


def _only_copies(frame: FrameType | None) -> bool:
    file = _file(frame)
    package = file.rpartition("-packages/")[2].partition("/")[0]
    return file.startswith(_COPIERS) or package in _COPYING_PACKAGES


def _judge(walk: _Walk, frame: FrameType | None, names: list[Any]) -> None:
    if _State.has_read_all or _only_copies(frame) or _is_clearing():
        return
    if _file(frame) == _LIBRARY + "urllib/request.py":
        theirs = [it for it in map(os.fsdecode, names) if it.lower().endswith("_proxy")]
        usual = [f"{scheme}_proxy" for scheme in _PROXIES]
        for name in {*theirs, *usual, *map(str.upper, usual)}:
            _report(name)
    elif _State.is_fork or (not _State.is_patient and _is_loop(frame)):
        _read_all()
    else:
        _State.doubtful.append(walk)
        _listen()


def _is_clearing() -> bool:
    return sys._getframe(3).f_code.co_name == "popitem"


def _is_loop(frame: FrameType | None) -> bool:
    """Whether Python code takes the names one by one. `dict` and `copy` do not."""
    if frame is None:
        return True
    operation = frame.f_code.co_code[frame.f_lasti]
    if _FOR_ITER is not None:
        return operation == _FOR_ITER
    return bool(operation == __import__("_opcode_metadata").opmap["FOR_ITER"])


def _read_all() -> None:
    _State.doubtful = []
    if not _State.has_read_all:
        _State.has_read_all = True
        mark("variable", all="1")


def _clear(walk: _Walk) -> None:
    _State.doubtful = [other for other in _State.doubtful if other is not walk]


def _listen() -> None:
    if not _State.is_listening:
        _State.is_listening = True
        sys.addaudithook(_audit)
        __import__("atexit").register(settle)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _State.doubtful:
        return
    if event in _SPAWNS:
        environment = arguments[_SPAWNS[event]]
        if environment is os.environ and event != "subprocess.Popen":
            _clear(_State.latest)
        elif isinstance(environment, dict):
            for walk in _State.doubtful:
                if walk.is_in(environment):
                    _clear(walk)
    if event == "os.exec" or (not _State.is_patient and (event in _SPAWNS or event in _WAITS)):
        settle()

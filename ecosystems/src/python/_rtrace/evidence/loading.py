"""What the imports and collectors before the first test come to.

One is *settled* if all its effect lies in the values of the project's names and in the tests that
were collected. Then a change to what it ran or read matters only where those differ.
"""

from __future__ import annotations

from posix import urandom
from types import CodeType
from zlib import crc32

from .. import selection
from ..markers import spell
from . import anatomy, code, native, purity
from .changes import IS_IN_ROOT, IS_PROJECTS, WAS_EMPTY, Change, sets_up_a_logger, storers
from .run import Run
from .scope import Scope
from .values import TooLarge, Values

# The runner swaps these too, so no comparison tells who did.
_STREAMS = ("stdin", "stdout", "stderr", "excepthook", "unraisablehook", "showwarning")
# To import one of these changes the process.
_ACTIVE_LIBRARIES = ("readline", "rlcompleter", "this")
_IN_A_MARKER = 500


class Loading:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.is_open = bool(run.speech.detail) or selection.is_asking()
        # Each with its source and its code, as they finish.
        self._modules: dict[str, tuple[str, CodeType]] = {}
        # Each with the slots that it wrote.
        self._settled: list[tuple[str, list[str]]] = []
        self._unsettled: list[str] = []
        # What the project's modules were the first to import.
        self._libraries: set[str] = set()
        self._packages: set[str] = set()
        # The globals of other modules that the project has set.
        self._shared: set[str] = set()
        self._snapshot = urandom(4).hex()
        self._tests: dict[tuple[str, str], str] = {}

    def note_module(self, name: str, source: str, body: CodeType) -> None:
        if self.is_open:
            self._modules[name] = source, body

    def note_first_import(self, name: str, *, is_library: bool) -> None:
        """Call this for a module outside the project."""
        if self.is_open and any(it in self._run.speech.sources for it in self._run.imports):
            is_idle = is_library and name not in _ACTIVE_LIBRARIES
            (self._libraries if is_idle else self._packages).add(name)

    def note_changes(self, scope: Scope, changes: list[Change], imported: set[int]) -> None:
        """`imported` has the keys of the real modules."""
        for change in changes if self.is_open else ():
            if change.root == "sys.modules":
                scope.is_settled &= bool(change.flags & WAS_EMPTY) and change.key in imported
            elif change.name and change.flags & (IS_IN_ROOT | IS_PROJECTS) == IS_IN_ROOT:
                self._shared.update([change.name] if scope.id not in self._packages else [])

    def conclude(self, scope: Scope) -> None:
        is_import = scope.kind == "module" and scope.id in self._run.speech.sources
        if not is_import and (scope.kind != "collector" or scope.is_shared):
            return
        if not self.is_open and not scope.is_lazy:
            return
        is_settled = _is_settled(scope)
        if not self.is_open:
            # Later tests can reach the rest only by importing it, or through what it changed.
            if not is_settled:
                self._run.speech.mark("share")
        elif is_settled:
            self._run.speech.mark("settled")
            self._settled.append((scope.id, scope.effects))
        else:
            self._unsettled.append(scope.id)

    def take_snapshot(self, tests: dict[tuple[str, str], list[object]]) -> list[bytes]:
        """`tests` has what defines each, by its ID and unit. Returns the markers for a request."""
        if not self.is_open:
            return []
        self.is_open, root = False, self._run.files.root
        modules = [(name, it[0].removeprefix(root), it[1]) for name, it in self._modules.items()]
        try:
            values = Values(root, modules, self._shared)
            self._tests = {name: values.of_test(it).line() for name, it in tests.items()}
        except (TooLarge, RecursionError):
            return []
        finally:
            self._modules.clear()
            anatomy.forget_layouts()
        rest = crc32(repr((self._unsettled, sorted(self._packages))).encode())
        # One module may rely on a submodule that another imports.
        kept = [f"0 value 0  {name}" for name in sorted(self._libraries) if "." in name]
        lines: dict[str, list[str]] = {"": [f"0 value {rest:x}  the other imports", *kept]}
        for entry in values.entries:
            lines.setdefault(entry.source, []).append(entry.line())
        markers = [spell("settled", {"id": id, "slots": "\0".join(it)}) for id, it in self._settled]
        for source, listed in lines.items():
            for at in range(0, len(listed), _IN_A_MARKER):
                text = "\0".join(listed[at : at + _IN_A_MARKER])
                fields = {"snapshot": self._snapshot, "source": source, "values": text}
                self._run.speech.mark("loaded", shared="1", **fields)
                markers.append(spell("loaded", fields))
        for (id, unit), line in self._tests.items():
            markers.append(spell("loaded", {"id": id, "unit": unit, "values": line}))
        return markers

    def begin_test(self, id: str, unit: str) -> None:
        self.is_open = False
        if (id, unit) in self._tests:
            self._run.speech.mark("loaded", snapshot=self._snapshot, values=self._tests[id, unit])


def _is_settled(scope: Scope) -> bool:
    if scope.is_blind or not scope.is_settled or sets_up_a_logger():
        return False
    for change, _ in scope.written.values():
        # What installed code changes may be known to it in other ways too.
        writers = change.writers()
        if not change.flags & IS_PROJECTS or writers != code.of_project(writers):
            return False
    setters = (code.codes[it] for name in _STREAMS for it in code.of_project(storers(name)))
    has_set_a_stream = any("sys" in it.co_names or "warnings" in it.co_names for it in setters)
    return not has_set_a_stream and all(purity.is_pure(callee) for _, callee in native.calls())

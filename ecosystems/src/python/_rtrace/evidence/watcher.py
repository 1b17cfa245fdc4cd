"""Keeps what happens in the open scopes, and says it before they change."""

from __future__ import annotations

import atexit
import gc
import sys
from collections.abc import Callable
from typing import Any

from ..markers import mark
from . import code, native, reflection
from .accesses import Accesses
from .callbacks import Callbacks
from .changes import IS_MODULE, IS_PROJECTS, WAS_EMPTY, Change, loaders, reads_number
from .effects import Effects, key_name, stamp_name
from .keys import Keys
from .labels import Labels
from .loading import Loading
from .roots import Roots
from .run import Run
from .scope import Scope
from .sources import SUBCLASSES, Sources

# Bound now, because tests replace them.
_is_collecting, _stop_collecting, _collect_again = gc.isenabled, gc.disable, gc.enable


class Watcher(Run):
    def __init__(self, root: str, detail: str) -> None:
        super().__init__(root, detail)
        # The last name of the module whose tests the runner is about to collect.
        self.test_module = ""
        self._foreign_names: set[str] = set()
        self._keys = Keys()
        self._labels = Labels(self.speech, self._keys, self.files)
        self._effects = Effects(self.speech, self._foreign_names, self.files.root)
        self.roots = Roots(self.files)
        self.accesses = Accesses(self)
        self.loading = Loading(self)
        self.sources = Sources(self, self.roots, self._labels, self._effects, self.loading)
        self._is_before_tests = self._has_scanned = self._has_failed = False

    def start(self) -> bool:
        own = Callbacks(self, self._keys, self.sources.by_file)
        if not self.extension.start(own.classify, own.probe, own.inspect, self.accesses.looked):
            return False
        self.speech.mark("evidence", detail=self.speech.detail)
        self._listen()
        self.speak()
        atexit.register(native.pause, True)
        return True

    def _listen(self) -> None:
        handlers: dict[str, Callable[[Any], None]] = {
            "open": self.accesses.opened,
            "os.listdir": self.accesses.listed,
            "os.scandir": self.accesses.listed,
            "os.posix_spawn": self.accesses.spawned,
            "os.system": self.accesses.spawned,
            "subprocess.Popen": self.accesses.spawned,
            "exec": lambda arguments: self.sources.note_exec(arguments[0]),
            "pickle.find_class": lambda arguments: self.scope.names.update(arguments[1].split(".")),
            "sys.setprofile": lambda _: self.extension.note_profiler(),
        }

        def audit(event: str, arguments: Any) -> None:
            if event in handlers:
                try:
                    handlers[event](arguments)
                except Exception:
                    self.scope.is_blind = True

        sys.addaudithook(audit)

    def undisturbed(self, work: Callable[..., object], *arguments: object) -> None:
        """Does work that is not watched, and whose faults must not reach the program."""
        # A finaliser could free what the extension is looking at.
        was_paused, was_collecting = native.pause(True), _is_collecting()
        _stop_collecting()
        try:
            if not self._has_failed:
                work(*arguments)
        except Exception as error:
            self._has_failed = True
            self._effects.wrote(self.scope, "0:0:0", "what rtrace could not follow", [])
            mark("gap", message=f"the Python watcher failed, so use --detail kernel: {error!r}")
        finally:
            if was_collecting:
                _collect_again()
            native.pause(was_paused)

    def hand_over(self, value: object, title: str, *, is_projects: bool = True) -> None:
        """The scope can reach this object, which the runner keeps alive for longer."""
        if type(value) not in (str, int, bool) and all(it is not value for it in self.scope.held):
            self.undisturbed(
                self._hold, value, title, code.PROJECT if is_projects else code.PACKAGE
            )

    def _hold(self, value: object, title: str, owner: int) -> None:
        if native.hold(value, title, owner):
            self.scope.held.append(value)

    def let_go(self, value: object) -> None:
        """The runner is about to drop this object, and rtrace must not keep it alive."""
        for scope in self.scopes:
            scope.held = [it for it in scope.held if it is not value]
        native.release(value)

    def expect_tests(self) -> None:
        """What the runner has changed so far must not be put down to the first test."""
        self._is_before_tests = not self.scope.kind

    def begin(self, kind: str, id: str, unit: str, *, is_shared: bool) -> None:
        """Call this once the collector knows of the scope."""
        self.scopes.append(Scope(kind, id, unit, is_shared=is_shared))
        self._keys.latest_scope = self.scope.serial
        native.begin()
        if kind == "test":
            self._labels.begin_test()
            self.loading.begin_test(id, unit)

    def take_snapshot(
        self, tests: Callable[[], dict[tuple[str, str], list[object]]]
    ) -> list[bytes]:
        """See `Loading.take_snapshot`."""
        markers: list[bytes] = []
        if self.loading.is_open:
            self.undisturbed(lambda: markers.extend(self.loading.take_snapshot(tests())))
        return markers

    def end(self) -> None:
        self.undisturbed(self._speak, self.scope, True)
        if self.scope.kind:
            self.scope.held.clear()
            self._labels.end(self.scopes.pop())
            native.end()

    def speak(self) -> None:
        self.undisturbed(self._speak, self.scope, False)

    def _speak(self, scope: Scope, is_over: bool) -> None:
        speech, extension, tokens = self.speech, self.extension, native.ran()
        scope.is_blind |= extension.has_missed_calls()
        lookups = native.lookups()
        looked_up = {it[0] for it in lookups}
        if scope.kind or tokens or self._is_before_tests or not self._has_scanned or scope.is_blind:
            self._scan(scope, looked_up, is_over)
        speech.say_code(scope, tokens)
        speech.say_accesses(scope)
        if extension.on_threads:
            count = len(extension.on_threads)
            speech.say_on_threads(extension.on_threads[:count])
            del extension.on_threads[:count]
        if extension.foreign_names:
            names = extension.foreign_names[:]
            del extension.foreign_names[: len(names)]
            self._foreign_names.update(names)
            speech.mark_each("foreign", "names", names)
        if is_over or not scope.kind:
            self._conclude(scope, tokens, self.files.own_names(lookups))
        if scope.is_blind:
            speech.mark("blind")
        if not scope.kind:
            self.scopes[0] = Scope(is_shared=True)

    def _scan(self, scope: Scope, looked_up: set[str], is_over: bool) -> None:
        is_importing = scope.kind == "module"
        if not self._has_scanned or (is_importing and is_over):
            self.roots.add_modules(self.imports)
        self._has_scanned = True
        self.accesses.forget_shown()
        self._keys.open_gates(scope, looked_up)
        held = (*self.roots.of_process(), *scope.held)
        follows_all = scope.is_blind or self._is_before_tests
        found, labels = native.changes(held, follows_all, is_importing or not scope.kind)
        if not self._is_before_tests and not scope.is_quiet:
            scope.labels |= labels
        self._is_before_tests = False
        changes = list(map(Change._make, found))
        if any(it.root == "sys.modules" for it in changes):
            self.roots.add_modules(self.imports)
        self.loading.note_changes(scope, changes, self.roots.imported)
        self._labels.take(self.scopes, [it for it in changes if not self._is_import(it, scope)])

    def _is_import(self, change: Change, scope: Scope) -> bool:
        """That a module of the project becomes an attribute of its package does count."""
        is_new = bool(change.flags & WAS_EMPTY)
        if change.root == "sys.modules":
            return scope.kind == "module" or (is_new and change.key in self.roots.imported)
        is_submodule = is_new and change.flags & IS_MODULE and scope.kind == "module"
        return bool(is_submodule) and (scope.is_test_module or not change.flags & IS_PROJECTS)

    def _conclude(self, scope: Scope, tokens: set[Any], looked_up: set[str]) -> None:
        speech = self.speech
        sources = {it[0] for it in tokens if type(it) is tuple}
        holders = self._labels.inherited(self.scopes, sources) if scope.labels else set()
        names = looked_up | scope.names
        if loaders(SUBCLASSES) and (not scope.is_shared or code.of_project(loaders(SUBCLASSES))):
            holders |= self.sources.subclassers
            names.add(SUBCLASSES)
        for name in scope.gated:
            names.update(key_name(name, key) for key in (None, *(scope.keys[name] or ())))
        stamps = (it for it in self._labels.stamps if loaders(it))
        names.update(stamp_name(it) for it in stamps if not reads_number(it))
        inspections = {it for it, _ in scope.inspections}
        if (sources or inspections) and reflection.looks_at_lines():
            sources.update(source for source, _, _ in inspections if source)
            inspections.update((source, "", "lines") for source in sources)
        speech.inherit(holders)
        speech.mark_each("named", "names", () if scope.is_quiet else names)
        speech.say_inspections(inspections)
        self._effects.say(scope)
        self.loading.conclude(scope)

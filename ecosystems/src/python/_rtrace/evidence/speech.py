"""Turns what a scope did into markers. In a run that is not traced, it says nothing."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .. import markers
from . import code
from .scope import Scope

READ, LOOKED, EXISTS, SPAWNED = "read", "looked", "exists", "spawned"
# Keeps a marker well below its limit.
_IN_A_MARKER = 200


class Speech:
    def __init__(self, detail: str) -> None:
        self.detail = detail
        self._names_functions = detail == "functions"
        # By the extension's numbers: a source and a line, or the name of an installed package.
        self.tokens: dict[int, tuple[str, int] | str] = {}
        # For each module that was loaded under watch, its source or else its package.
        self.sources: dict[str, str] = {}
        self.packages: dict[str, str] = {}
        # The sources whose top level imports each module.
        self.importers: dict[str, set[str]] = {}

    def mark(self, verb: str, **fields: str) -> None:
        if self.detail:
            markers.mark(verb, **fields)

    def mark_each(self, verb: str, field: str, entries: Iterable[str], **fields: str) -> None:
        listed = list(entries)
        for at in range(0, len(listed), _IN_A_MARKER):
            self.mark(verb, **{field: "\0".join(listed[at : at + _IN_A_MARKER])}, **fields)

    def imports(self, sources: set[str], modules: set[str]) -> bool:
        return any(not sources.isdisjoint(self.importers.get(name, ())) for name in modules)

    def say_code(self, scope: Scope, tokens: set[Any]) -> None:
        imports = {name for name, _ in scope.imports} - scope.said
        tokens = tokens - scope.said
        scope.said |= tokens | imports
        self._say_code(tokens, imports, with_lines=self._names_functions or scope.is_shared)

    def say_on_threads(self, tokens: list[Any]) -> None:
        self._say_code(set(tokens) - {None}, (), with_lines=True, shared="1")

    def _say_code(
        self, tokens: set[Any], imports: Iterable[str], *, with_lines: bool, **fields: str
    ) -> None:
        lines: dict[str, list[str]] = {self.sources[it]: [] for it in imports if it in self.sources}
        packages = {self.packages[it] for it in imports if it in self.packages}
        for token in tokens:
            if type(token) is tuple:
                lines.setdefault(token[0], []).append(str(token[1]))
            else:
                packages.add(token)
        for source, numbers in lines.items():
            self.mark("ran", source=source, lines=",".join(numbers) if with_lines else "", **fields)
        self.mark_each("ran", "packages", packages, **fields)

    def say_accesses(self, scope: Scope) -> None:
        accesses, scope.new_accesses = scope.new_accesses, {}
        for verb, paths in accesses.items():
            if verb == SPAWNED:
                self.mark(verb)
            elif verb == EXISTS:
                others = accesses.get(LOOKED, set()) | accesses.get(READ, set())
                self.mark_each(LOOKED, "paths", paths - others, exists="1")
            else:
                self.mark_each(verb, "paths", paths)

    def say_inspections(self, inspections: Iterable[tuple[str, str, str]], under: str = "") -> None:
        for source, name, part in inspections:
            self.mark("inspected", source=source, name=name, part=part, under=under)

    def inherit(self, holders: set[str], into: str = "") -> None:
        self.mark_each("hit", "function", holders, under=into)

    def keep_whole(self, holder: str, title: str) -> None:
        self.mark("kept", holder=holder, name=title, whole="1")

    def keep_beneath(
        self,
        holder: str,
        title: str,
        scope: Scope,
        fillers: frozenset[int],
        beneath: set[int],
        inherited: set[str],
        names: set[str],
    ) -> bool:
        """Fills a holder with what happened beneath some functions. False if nothing did."""
        # An inner cache that was filled earlier in the scope ran nothing this time.
        roots = scope.fillers & beneath | fillers
        tokens = {self.tokens[it] for it in beneath if it in self.tokens}
        tokens -= {
            code.package_of(code.codes[it].co_filename) for it in fillers & code.codes.keys()
        }
        accesses = [it for it in scope.accesses.items() if not roots.isdisjoint(it[0][1])]
        imports = {name for name, stack in scope.imports if not roots.isdisjoint(stack)}
        inspections = {it for it, stack in scope.inspections if not roots.isdisjoint(stack)}
        if not (tokens or accesses or imports or inspections or names or inherited):
            return False
        spawned = "1" if any(verb == SPAWNED for (verb, _), _ in accesses) else ""
        self.mark("kept", holder=holder, name=title, spawned=spawned)
        paths = {path for _, paths in accesses for path in paths}
        self.mark_each("kept", "paths", paths - {""}, holder=holder)
        self._say_code(tokens, imports, with_lines=self._names_functions, under=holder)
        self.say_inspections(inspections, holder)
        self.mark_each("named", "names", names, under=holder)
        self.inherit(inherited, holder)
        return True

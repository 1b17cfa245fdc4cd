"""Digests what each name of the project's modules and classes stands for.

An object belongs to the first name that leads to it. Any other value has it as a part, and changes
with that name. The bodies of functions are left out, since those are judged by who ran them.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from types import CodeType, FunctionType, ModuleType
from typing import Any
from zlib import crc32

from . import anatomy, reflection
from .anatomy import CONSTANTS, Parts
from .reflection import class_dict, class_name, namespace_of

# Past this many objects, nothing is compared.
_BUDGET = 2_000_000
_DESCRIPTIONS = {"__doc__", "__annotations__", "__signature__"}
# The interpreter's bookkeeping, and marks, which count with each test that has them.
_LEFT_OUT = {"__builtins__", "__cached__", "__loader__", "__spec__", "__warningregistry__"}
_LEFT_OUT |= {"__file__", "__package__"}
_LEFT_OUT |= {"__dict__", "__weakref__", "__firstlineno__", "__static_attributes__", "_abc_impl"}
_LEFT_OUT |= {"__annotate__", "__annotate_func__", "__annotations_cache__", "__slotnames__"}
_LEFT_OUT |= {"__conditional_annotations__", "@py_builtins", "@pytest_ar", "pytestmark"}
# What these hold is about the run, or is shared with everyone.
_CUT_OFF = {"Config", "Node", "FixtureManager", "FixtureRequest", "PytestPluginManager", "Manager"}
_IMMUTABLE = ("tuple", "frozenset", "Pattern", "code", "GenericAlias", "UnionType", "Union")


class TooLarge(Exception):
    pass


class Entry:
    def __init__(self, number: int, source: str, name: str, value: object) -> None:
        self.number, self.source, self.name, self.value = number, source, name, value
        self.is_class = False
        self.digest = ""
        self.parts: set[int] = set()

    def line(self) -> str:
        kind, parts = "class" if self.is_class else "value", ",".join(map(str, sorted(self.parts)))
        return f"{self.number} {kind} {self.digest} {parts} {self.name}"


class Values:
    def __init__(self, root: str, modules: list[tuple[str, str, CodeType]], shared: set[str]):
        """Each module comes with its source and code. The project has set the globals `shared`."""
        self._root, self._left = root, _BUDGET
        self.entries: list[Entry] = []
        self._modules = {name for name, _, _ in modules}
        # By `id`: the name that each object belongs to, and what to call it there.
        self._owners: dict[int, tuple[Entry, str]] = {}
        # So that no address is used twice.
        self._kept: list[object] = []
        self._functions: dict[int, str] = {}
        self._installed = _installed_objects(self._modules, shared)
        self._described: list[object] = []
        self._of_parts: dict[int, Entry] = {}
        self._is_cut_off: dict[int, bool] = {}
        descriptions: list[tuple[str, str, object]] = []
        for name, source, body in modules:
            self._name_functions(body, source)
            self._add(source, "", namespace_of(sys.modules.get(name)), descriptions)
        for entry in self.entries:
            self._digest(entry, claims=True)
            if self._described:
                descriptions.append((entry.source, entry.name, self._described))
        for source, name, value in descriptions:
            self.entries.append(Entry(len(self.entries), source, f"{name} (description)", value))
            self._digest(self.entries[-1], claims=False)

    def of_test(self, definition: list[object]) -> Entry:
        """Many tests share a part, such as their module."""
        for part in definition:
            if id(part) not in self._of_parts:
                self._digest(
                    self._of_parts.setdefault(id(part), Entry(0, "", "", part)), claims=False
                )
        parts, whole = [self._of_parts[id(it)] for it in definition], Entry(0, "", "", None)
        digests = " ".join(it.digest for it in parts)
        whole.digest = "-" if "-" in digests else f"{crc32(digests.encode()):x}"
        whole.parts.update(*(it.parts for it in parts))
        return whole

    def _name_functions(self, code: CodeType, prefix: str) -> None:
        counts: dict[str, int] = {}
        for inner in code.co_consts:
            if type(inner) is CodeType and inner.co_name != "<lambda>":
                count = counts[inner.co_name] = counts.get(inner.co_name, 0) + 1
                name = self._functions[id(inner)] = f"{prefix} {inner.co_name} {count}"
                self._name_functions(inner, name)

    def _add(
        self, source: str, owner: str, names: Any, descriptions: list[tuple[str, str, object]]
    ) -> None:
        described = [names[it] for it in sorted(_DESCRIPTIONS) if names.get(it) is not None]
        descriptions += [(source, owner, described)] if described else []
        for name, value in list(names.items()):
            is_given = not owner and name == "__name__"
            if is_given or type(name) is not str or name in _LEFT_OUT or name in _DESCRIPTIONS:
                continue
            entry = Entry(len(self.entries), source, f"{owner}.{name}" if owner else name, value)
            self.entries.append(entry)
            is_new = id(value) not in self._owners and id(value) not in self._installed
            if is_new and self._has_identity(value):
                self._owners[id(value)] = entry, f"{source} {entry.name}"
                if issubclass(type(value), type) and self._is_projects(value):
                    entry.is_class = True
                    self._add(source, entry.name, class_dict(value), descriptions)

    def _is_projects(self, kind: Any) -> bool:
        module = class_dict(kind).get("__module__")
        return id(kind) in reflection.homes or (type(module) is str and module in self._modules)

    def _has_identity(self, value: object) -> bool:
        kind = type(value)
        if kind in CONSTANTS or issubclass(kind, ModuleType):
            return False
        return issubclass(kind, type) or class_name(kind) not in _IMMUTABLE

    def _digest(self, entry: Entry, *, claims: bool) -> None:
        """Without `claims`, containers are taken for their contents, whoever has them."""
        texts: list[str] = []
        seen: dict[int, int] = {}
        self._described, pending, is_known = [], [entry.value], True
        while pending:
            value = pending.pop()
            kind, address = type(value), id(value)
            if kind in CONSTANTS:
                texts.append(hex(value) if kind is int else repr(value))  # type: ignore[arg-type]
                continue
            owner = self._owners.get(address) if claims or kind not in (list, dict, set) else None
            if address in seen:
                texts.append(f"again {seen[address]}")
            elif address in self._installed:
                texts.append(self._installed[address])
            elif owner and owner[0] is not entry:
                texts.append(owner[1])
                entry.parts.add(owner[0].number)
            else:
                if self._has_identity(value):
                    seen[address] = len(seen)
                    self._kept.append(value)
                    if claims and not owner:
                        self._owners[address] = entry, f"{entry.source} {entry.name} {len(seen)}"
                parts = self._parts(value, has_members=entry.is_class and value is entry.value)
                text, others = parts or ("", [])
                is_known &= parts is not None
                texts.append(f"{text} {len(others)}")
                pending += others
                self._left -= len(others) + 1
                if self._left < 0:
                    raise TooLarge
        text = "\0".join(texts).replace(self._root, "")
        entry.digest = f"{crc32(text.encode('utf-8', 'surrogatepass')):x}" if is_known else "-"

    def _attributes(self, names: Any) -> list[Any]:
        found: list[Any] = []
        for name, value in list(names.items()):
            if type(name) is str and name in _DESCRIPTIONS:
                self._described += [] if value is None else [value]
            elif type(name) is not str or name not in _LEFT_OUT:
                found += name, value
        return found

    def _parts(self, value: Any, *, has_members: bool) -> Parts:
        kind = type(value)
        if kind is FunctionType:
            return self._function(value)
        if issubclass(kind, ModuleType):
            names = namespace_of(value)
            # One that was put together by hand has no names of its own here.
            is_real = names.get("__spec__") is not None
            return "module", [names.get("__name__")] if is_real else self._attributes(names)
        if issubclass(kind, type):
            if not _has_own_members(value):
                return type.__repr__(value), []
            members = [] if has_members else self._attributes(class_dict(value))
            return class_name(value), [kind, *reflection.ancestors(value)[1:], *members]
        if self._cuts_off(kind):
            return class_name(kind), []
        layout = anatomy.layout_of(kind)
        names = layout.attributes(value)
        if class_name(kind) == "Logger" and kind.__module__ == "logging":
            return "logger", [names.get("name")]
        if _is_base_manager(kind, names):
            # Django makes these as it goes through a set, and never sorts them by their numbers.
            names = {name: it for name, it in names.items() if name != "creation_counter"}
        parts = layout.way(layout.base, value) if layout.way else None
        if parts is None:
            return None
        if layout.base is property:
            self._described.append(vars(property)["__doc__"].__get__(value))
        own = self._attributes(names) if names else []
        return parts[0], [kind, *parts[1], *own, *layout.slot_values(value)]

    def _cuts_off(self, kind: type) -> bool:
        if id(kind) not in self._is_cut_off:
            self._is_cut_off[id(kind)] = any(
                class_name(it) in _CUT_OFF
                and str(class_dict(it).get("__module__")).startswith(("_pytest.", "logging"))
                for it in reflection.ancestors(kind)
            )
        return self._is_cut_off[id(kind)]

    def _function(self, function: Any) -> Parts:
        code, doc = function.__code__, function.__doc__
        if doc is not None and not (code.co_consts and code.co_consts[0] is doc):
            self._described.append(doc)
        # Later releases work annotations out only when they are read.
        annotations = function.__annotations__ if sys.version_info < (3, 14) else {}
        if any(type(it) is not str for it in annotations.values()):
            self._described.append(annotations)
        cells = zip(code.co_freevars, function.__closure__ or ())
        parts = [cell for name, cell in cells if name != "__class__"]
        parts += function.__defaults__, function.__kwdefaults__, function.__qualname__
        name = self._functions.get(id(code))
        if name:
            count = code.co_argcount + code.co_kwonlyargcount + bin(code.co_flags & 12).count("1")
            shape = code.co_posonlyargcount, code.co_argcount, code.co_flags & 0x2AC
            name = f"{name} {code.co_varnames[:count]} {shape}"
        elif code.co_filename.startswith("/") and not code.co_filename.startswith(self._root):
            name = f"{function.__globals__.get('__name__')} {code.co_name} {code.co_firstlineno}"
        else:
            parts.append(code)
        return f"{function.__name__} {name}", parts + self._attributes(function.__dict__)


def _is_base_manager(kind: type, names: Any) -> bool:
    is_manager = class_name(kind) == "Manager" and kind.__module__ == "django.db.models.manager"
    return is_manager and names.get("name") == "_base_manager"


def _has_own_members(kind: Any) -> bool:
    return anatomy.layout_of(kind).base is not kind


def _installed_objects(project: set[str], shared: set[str]) -> dict[int, str]:
    """What to call each global of the other modules. An import that changes one is not settled."""
    found: dict[int, str] = {}
    for name, module in _sorted(sys.modules.copy().items()):
        if name not in project and name != "__main__" and issubclass(type(module), ModuleType):
            for key, value in list(namespace_of(module).items()):
                kind = type(value)
                if kind in CONSTANTS or key in shared or issubclass(kind, ModuleType):
                    continue
                if kind is FunctionType:
                    found[id(value)] = f"{value.__module__}.{value.__qualname__}"
                elif issubclass(kind, type):
                    found[id(value)] = type.__repr__(value)
                elif id(value) not in found and kind is not tuple:
                    found[id(value)] = f"{name}.{key}"
    return found


def _sorted(modules: Iterable[tuple[Any, Any]]) -> list[tuple[str, Any]]:
    return sorted((it for it in modules if type(it[0]) is str), key=lambda it: it[0])

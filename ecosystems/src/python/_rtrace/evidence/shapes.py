"""What a function's bytecode does with a name. What fits no pattern here may do anything."""

from __future__ import annotations

import dis
from types import CodeType
from typing import Any, NamedTuple, Tuple, Union

from .code import codes

# A local's name, a constant in a list, or a tuple of such.
Key = Union[str, list, Tuple[Any, ...]]  # type: ignore[type-arg]

_IDLE = {"EXTENDED_ARG", "NOP", "NOT_TAKEN", "PRECALL", "PUSH_NULL", "RESUME"}
_ALIASES = {
    "LOAD_FAST_CHECK": "LOAD_FAST",
    "LOAD_DEREF": "LOAD_FAST",
    "STORE_DEREF": "STORE_FAST",
    "DELETE_FAST": "STORE_FAST",
    "LOAD_METHOD": "LOAD_ATTR",
    "LOAD_NAME": "LOAD_GLOBAL",
    "LOAD_SMALL_INT": "LOAD_CONST",
    "CALL_METHOD": "CALL",
    "INPLACE_ADD": "+=",
    "INPLACE_SUBTRACT": "+=",
    "INPLACE_OR": "|=",
}
_OPERATORS = {"[]": "BINARY_SUBSCR", "+=": "+=", "-=": "+=", "|=": "|="}
_LOADS = ("LOAD_ATTR", "LOAD_GLOBAL", "LOAD_FAST")
_SUBSCRIPTS = ("BINARY_SUBSCR", "STORE_SUBSCR", "DELETE_SUBSCR")
_BY_KEY = ("get", "setdefault", "pop", "add", "discard")
_MUTATORS = {*_BY_KEY[1:], "append", "clear", "extend", "insert", "remove", "sort", "update"}
_MUTATORS |= {"appendleft", "popitem", "popleft", "reverse"}
_ORDERINGS = ("__lt__", "__le__", "__gt__", "__ge__", "__eq__", "__hash__")
_SUSPENDS = 0x20 | 0x80 | 0x200


class _Step(NamedTuple):
    does: str
    value: Any
    is_target: bool
    is_in_loop: bool


_NOTHING = _Step("", None, True, False)


def _steps(code: CodeType) -> list[_Step]:
    instructions = list(dis.get_instructions(code))
    jumps = (it for it in instructions if it.opcode in dis.hasjrel or it.opcode in dis.hasjabs)
    jumps_to = [(it.argval, it.offset) for it in jumps]
    loops = [range(start, end) for start, end in jumps_to if start < end]
    targets, steps, is_target = {start for start, _ in jumps_to}, [], False
    for it in instructions:
        is_target |= it.offset in targets
        name = it.opname.replace("_BORROW", "")
        if name in _IDLE:
            continue
        name = _OPERATORS.get(it.argrepr, name) if name == "BINARY_OP" else name
        parts = [(name, it.argval)]
        if name.count("_FAST") == 2:
            first, second, _ = name.split("_FAST")
            parts = list(zip((first + "_FAST", second[1:] + "_FAST"), it.argval))
        elif name == "LOAD_COMMON_CONSTANT" and it.argrepr == "None":
            parts = [("LOAD_CONST", None)]
        for does, value in parts:
            in_loop = any(it.offset in loop for loop in loops)
            steps.append(_Step(_ALIASES.get(does, does), value, is_target, in_loop))
            is_target = False
    return steps


class Shape:
    def __init__(self, code: CodeType) -> None:
        self._code = code
        self._steps = steps = _steps(code)
        count = code.co_argcount + code.co_kwonlyargcount + bin(code.co_flags & 12).count("1")
        self._parameters = set(code.co_varnames[:count])
        self._keys: dict[str, list[Key] | None] = {}
        # The parameters beside the object itself.
        self.arguments = self._parameters - {"self", "cls"}
        self.suspends = bool(code.co_flags & _SUSPENDS)
        self.counts = any(it.does == "+=" for it in steps)
        self.mutates = any(
            it.does in (*_SUBSCRIPTS[1:], "STORE_SLICE", "+=", "|=")
            or (it.does == "LOAD_ATTR" and it.value in _MUTATORS)
            for it in steps
        )

    def _at(self, at: int) -> _Step:
        return self._steps[at] if 0 <= at < len(self._steps) else _NOTHING

    def _loads(self, name: str) -> list[int]:
        does = _LOADS if name in self._code.co_freevars else _LOADS[:2]
        return [at for at, it in enumerate(self._steps) if it.value == name and it.does in does]

    def _start(self, at: int) -> int:
        """Where `a.b.c` starts, given where it ends."""
        while self._at(at).does == "LOAD_ATTR":
            at -= 1
        return at

    def _is_straight(self, first: int, last: int) -> bool:
        return not any(self._at(at).is_target for at in range(first + 1, last + 1))

    def _simple(self, at: int) -> Key | None:
        """A constant, or a local that still has this value as the function returns."""
        step = self._at(at)
        if step.does == "LOAD_CONST":
            return [step.value]
        if step.does != "LOAD_FAST" or self.suspends:
            return None
        stores = (it for it in enumerate(self._steps) if it[1][:2] == ("STORE_FAST", step.value))
        return str(step.value) if all(to < at and not it.is_in_loop for to, it in stores) else None

    def _keys_from(self, first: int) -> list[tuple[Key, int]]:
        """Each way to read a key there, with where it ends."""
        parts: list[Key] = []
        while (part := self._simple(first + len(parts))) is not None:
            parts.append(part)
        found = [(parts[0], first + 1)] if parts else []
        if self._at(first + len(parts))[:2] == ("BUILD_TUPLE", len(parts)):
            found.append((tuple(parts), first + len(parts) + 1))
        return found

    def _key_of_use(self, at: int) -> Key | None:
        following = self._at(at + 1)
        if following.does == "CONTAINS_OP":
            start = self._start(at)
            size = self._at(start - 1).value if self._at(start - 1).does == "BUILD_TUPLE" else 0
            if self._at(start).does in _LOADS and self._is_straight(start - 1 - size, at + 1):
                keys = self._keys_from(start - 1 - size)
                return next((key for key, end in keys if end == start), None)
        is_method = following.does == "LOAD_ATTR" and following.value in _BY_KEY
        for key, end in self._keys_from(at + 1 + is_method):
            step = self._at(end)
            is_default = step.does in (*_LOADS[1:], "LOAD_CONST") or (
                step.does.startswith("BUILD_") and step.value == 0
            )
            if not is_method:
                fits = step.does in _SUBSCRIPTS
            elif is_default:
                end += 1
                fits = self._at(end)[:2] == ("CALL", 2)
            else:
                fits = step[:2] == ("CALL", 1)
            if fits and self._is_straight(at, end):
                return key
        return None

    def keys(self, name: str) -> list[Key] | None:
        """The keys by which it uses the mapping of this name, if it uses that in no other way."""
        if name not in self._keys:
            keys = [self._key_of_use(at) for at in self._loads(name)]
            known = [key for key in keys if key is not None]
            self._keys[name] = known if len(known) == len(keys) else None
        return self._keys[name]

    def _is_argument(self, at: int) -> bool:
        return self._at(at).does == "LOAD_FAST" and self._at(at).value in self.arguments

    def fills(self, name: str) -> bool:
        """Whether it may put an item into a mapping of this name."""
        return bool(self._loads(name)) and any(
            it.does == "STORE_SUBSCR" or (it.does == "LOAD_ATTR" and it.value in _MUTATORS)
            for it in self._steps
        )

    def memoises(self, name: str, *, by_all_arguments: bool) -> bool:
        """Whether it looks an item up, or else works it out and keeps it, and returns it."""
        loads, steps = self._loads(name), self._steps
        results = [at - 1 for at, it in enumerate(steps) if it.does == "RETURN_VALUE"]
        results = [at for at in results if steps[at].does != "LOAD_CONST"]
        keys = self.keys(name) or []
        parts = [part for key in keys for part in (key if isinstance(key, tuple) else [key])]
        in_key = {part for part in parts if isinstance(part, str)}
        stored = (
            self._start(at) - 1
            for at in loads
            if any(self._at(end).does == "STORE_SUBSCR" for _, end in self._keys_from(at + 1))
        )
        return (
            not self.suspends
            and (len(loads) > 1 or not by_all_arguments)
            and not all(map(self._is_argument, results))
            and not any(map(self._is_argument, stored))
            and not (by_all_arguments and in_key <= self._parameters and self.arguments - in_key)
        )

    def only_stamps(self, name: str) -> bool:
        """Whether it only counts the attribute up, copies it under its own name or sorts by it."""
        is_key = self._code.co_name == "<lambda>" and bool(self._parameters)
        compares = self._code.co_name in _ORDERINGS
        for at in self._loads(name):
            ahead = [it[:2] for it in self._steps[at + 1 : at + 3]]
            is_counted = ahead[0] == ("LOAD_CONST", 1) and ahead[1][0] == "+="
            is_copied = ahead[0][0] == "LOAD_FAST" and ahead[1] == ("STORE_ATTR", name)
            is_sorted_by = is_key and self._at(self._start(at)).does != "LOAD_GLOBAL"
            if not (is_counted or is_copied or is_sorted_by or compares):
                return False
        return bool(self._loads(name))

    def owners_of(self, attribute: str) -> list[list[str] | None]:
        """For each load of the attribute, the names that lead to its owner, if they are known."""
        found: list[list[str] | None] = []
        for at, step in enumerate(self._steps):
            if step[:2] == ("LOAD_ATTR", attribute):
                start = self._start(at)
                is_known = self._at(start).does == "LOAD_GLOBAL" or isinstance(
                    self._simple(start), str
                )
                names = [it.value for it in self._steps[start:at]]
                found.append(names if is_known and self._is_straight(start, at) else None)
        return found


_shapes: dict[int, Shape] = {}


def shape_of(number: int) -> Shape:
    shape = _shapes.get(number)
    if shape is None:
        shape = _shapes[number] = Shape(codes[number])
    return shape

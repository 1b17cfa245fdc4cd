"""Which code learns of other code without running it: its docstring, its members or its lines."""

from __future__ import annotations

import abc
import functools
import sys
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from . import code, native
from .changes import loaders
from .shapes import shape_of

DOCS, SHAPE = "docs", "shape"
# No hook sees these on a module or an instance, so the functions that spell them are probed.
PROBED = {"__doc__", "__annotations__"}
# These copy what they read, or keep it to themselves. A read of the copy is seen.
_COPIERS = {
    "__doc__": ("functools", "dataclasses", "enum", "typing", "types", "abc", "contextlib"),
    "__dict__": ("abc", "typing", "copyreg", "functools"),
}
_LINES = ("f_lineno", "tb_lineno", "co_firstlineno", "co_lines", "co_positions", "co_lnotab")
_PLAIN_METACLASSES = (type, abc.ABCMeta)
# Where each class of the project was defined, by its `id`. Its `__module__` may say otherwise.
homes: dict[int, tuple[str, str]] = {}
_class_dict = vars(type)["__dict__"].__get__
class_name = vars(type)["__qualname__"].__get__
_ancestors = vars(type)["__mro__"].__get__


# An old Python leaves some types of C without either of these until their first use.
def class_dict(kind: object) -> Any:
    return _class_dict(kind) or {}


def ancestors(kind: Any) -> tuple[type, ...]:
    return _ancestors(kind) or (kind, object)


def is_copier(frame: FrameType, attribute: str) -> bool:
    file = frame.f_code.co_filename
    name = frame.f_globals.get("__name__")
    is_library = file.startswith(("<frozen", code.LIBRARY_FOLDER))
    is_overload = name == "typing" and frame.f_code.co_name == "overload"
    return is_library and (is_overload or name in _COPIERS.get(attribute, ("functools",)))


def namespace_of(value: object) -> Any:
    """Runs none of the object's code."""
    if issubclass(type(value), type):
        return class_dict(value)
    for owner in ancestors(type(value)):
        descriptor = class_dict(owner).get("__dict__")
        if type(descriptor).__name__ in ("getset_descriptor", "member_descriptor"):
            return descriptor.__get__(value)
    return {}


def definitions(value: Any, depth: int = 8) -> Iterator[tuple[object, str]]:
    """The module and the qualified name of each definition that an object stands for."""
    kind, inner = type(value), namespace_of(value).get("__wrapped__")
    if kind is FunctionType:
        yield value.__module__, value.__qualname__
        qualified = getattr(value.__code__, "co_qualname", value.__qualname__)
        yield value.__globals__.get("__name__"), qualified
    elif issubclass(kind, type):
        yield class_dict(value).get("__module__"), class_name(value)
        if id(value) in homes:
            yield homes[id(value)]
    elif issubclass(kind, ModuleType):
        yield namespace_of(value).get("__name__"), ""
    elif kind in (MethodType, classmethod, staticmethod):
        inner = value.__func__
    elif issubclass(kind, property):
        inner = vars(property)["fget"].__get__(value)
    else:
        yield from definitions(kind)
        if kind in (functools.partial, functools.cached_property):
            inner = value.func
    if inner is not None and depth:
        yield from definitions(inner, depth - 1)


def probed(number: int, frame: FrameType) -> Iterator[tuple[object, str]]:
    """Each object whose attribute a returning function may have read. `...` could be any."""
    for attribute in PROBED:
        if attribute in frame.f_code.co_names and not is_copier(frame, attribute):
            for names in shape_of(number).owners_of(attribute):
                value: Any = ...
                if names:
                    is_local = names[0] in frame.f_code.co_varnames + frame.f_code.co_freevars
                    value = frame.f_locals.get(names[0], None if is_local else ...)
                    value = frame.f_globals.get(names[0]) if value is ... else value
                for name in (names or ())[1:]:
                    value = _attribute(value, name)
                yield value, attribute


def _attribute(value: object, name: str) -> object:
    if value is None or value is ...:
        return value
    if name == "__class__":
        return type(value)
    is_class = issubclass(type(value), type)
    for owner in (*(() if is_class else (value,)), *ancestors(value if is_class else type(value))):
        found = namespace_of(owner).get(name, ...)
        if found is not ...:
            is_plain = type(found) in (FunctionType, classmethod, staticmethod)
            is_computed = any("__get__" in class_dict(it) for it in ancestors(type(found)))
            return ... if is_computed and not is_plain and not is_class else found
    return ...


def classes(body: CodeType, namespace: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each class statement of a module, with the class that its name now stands for, if any."""
    for inner in body.co_consts:
        if isinstance(inner, CodeType) and not inner.co_flags & code.IS_FUNCTION:
            found = namespace.get(inner.co_name)
            found = found if issubclass(type(found), type) else None
            yield prefix + inner.co_name, found
            members = {} if found is None else class_dict(found)
            yield from classes(inner, members, f"{prefix}{inner.co_name}.")


def is_plain(found: Any) -> bool:
    """Whether nothing but the interpreter has been handed the members of this class."""
    if type(found) not in _PLAIN_METACLASSES or issubclass(found, tuple):
        return False
    hooked = (it for it in ancestors(found)[1:] if "__init_subclass__" in class_dict(it))
    return all(it.__module__ in ("builtins", "typing", "unittest.case") for it in hooked)


def bases(found: Any) -> list[tuple[object, str]]:
    return [it for base in ancestors(found)[1:] for it in definitions(base)]


def abstract_names(found: Any) -> list[str]:
    """The interpreter looks these up as it makes a class."""
    listed = (class_dict(base).get("__abstractmethods__") for base in ancestors(found))
    return [name for names in listed if type(names) is frozenset for name in names]


def looks_at_lines() -> bool:
    """Every log record and warning has a line number, so those count only if someone shows it."""
    readers = {it for name in _LINES for it in loaders(name)}
    is_logged = False
    for function in (code.codes[it] for it in readers if it in code.codes):
        if not function.co_filename.startswith(code.LIBRARY_FOLDER):
            return True
        if function.co_name != "findCaller" and "warnings" not in function.co_filename:
            return True
        is_logged = True
    if not is_logged and not native.spellers("_category_name", True):
        return False
    return bool(code.of_project(loaders("lineno"))) or (is_logged and _logs_lines())


def _logs_lines() -> bool:
    """pytest's own format has the line, which a test sees in `caplog.text`."""
    for reference in vars(sys.modules["logging"]).get("_handlerList", ()):
        handler = reference()
        if "lineno" in str(namespace_of(namespace_of(handler).get("formatter")).get("_fmt")):
            is_runners = type(handler).__module__.startswith("_pytest.")
            users = code.of_project(loaders("text")) if is_runners else ()
            if not is_runners or any("caplog" in code.codes[it].co_varnames for it in users):
                return True
    return False

"""Takes any object apart, without running code of the program's."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, CodeType, MemberDescriptorType
from typing import Any, List, NamedTuple, Optional, Tuple

from .reflection import ancestors, class_dict

# A text and some other objects. None for what cannot be seen into.
Parts = Optional[Tuple[str, List[Any]]]

CONSTANTS = {str, bytes, int, float, complex, bool, type(None), type(...), range}
_IS_IMMUTABLE, _IS_HEAP_TYPE = 1 << 8, 1 << 9
_flags = vars(type)["__flags__"].__get__


def _shown(base: Any, value: Any) -> Parts:
    return base.__repr__(value), []


def _reduced(base: Any, value: Any) -> Parts:
    return "", list(base.__reduce__(value)[1:])


def _elements(base: Any, value: Any) -> Parts:
    return "", list(base.__iter__(value))


def _members(base: Any, value: Any) -> Parts:
    return "", sorted(base.__iter__(value), key=_place_in_set)


def _items(base: Any, value: Any) -> Parts:
    factory = vars(base).get("default_factory")
    items = [part for item in base.items(value) for part in item]
    return "", [*items, factory.__get__(value)] if factory else items


def _referents(_: Any, value: Any) -> Parts:
    own = layout_of(type(value)).attributes(value)
    found = gc.get_referents(value)
    return "", [it for it in found if it is not own and type(it) is not object]


def _fields(*names: str) -> Callable[[Any, Any], Parts]:
    return lambda base, value: ("", [vars(base)[name].__get__(value) for name in names])


def _place_in_set(value: Any) -> str:
    """The same in every run, for the usual members. Others only make the digest vary."""
    kind = type(value)
    if kind is tuple:
        return " ".join(map(_place_in_set, value))
    if issubclass(kind, type):
        return type.__repr__(value)
    name = layout_of(kind).attributes(value).get("_name_")
    return repr(value) if kind in CONSTANTS else name if type(name) is str else ""


def code_parts(code: CodeType) -> Parts:
    """Less its lines."""
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    names = code.co_names, code.co_varnames, code.co_freevars
    return repr((code.co_code, counts, names)), list(code.co_consts)


_WAYS: list[tuple[str, Callable[[Any, Any], Parts]]] = [
    (
        "object lock RLock _abc_data Generic NotImplementedType _lru_list_elem _localdummy"
        " SimpleNamespace _Placeholder",
        lambda *_: ("", []),
    ),
    (
        "str bytes bytearray int float complex Decimal date timedelta timezone ZoneInfo count array"
        " getset_descriptor member_descriptor method_descriptor wrapper_descriptor"
        " classmethod_descriptor",
        _shown,
    ),
    ("datetime time itemgetter attrgetter methodcaller slice", _reduced),
    ("list tuple deque", _elements),
    ("set frozenset", _members),
    ("dict OrderedDict defaultdict", _items),
    (
        "cell mappingproxy method-wrapper _lru_cache_wrapper _local _tuplegetter GenericAlias"
        " UnionType Union TypeVar TypeVarTuple ParamSpec ParamSpecArgs ParamSpecKwargs"
        " TypeAliasType BaseException",
        _referents,
    ),
    ("method", _fields("__func__", "__self__")),
    ("builtin_function_or_method builtin_method", lambda _, it: (it.__name__, [it.__self__])),
    ("classmethod staticmethod", _fields("__func__")),
    ("property", _fields("fget", "fset", "fdel")),
    ("partial", _fields("func", "args", "keywords")),
    ("Pattern", _fields("pattern", "flags")),
    ("BytesIO StringIO", lambda base, it: ("", [] if it.closed else [*base.__getstate__(it)])),
    ("Struct", _fields("format")),
    ("weakref ReferenceType", lambda base, it: ("", [base.__call__(it)])),
    ("ContextVar", lambda _, it: ("", [*gc.get_referents(it), it.get(None)])),
    ("code", lambda _, it: code_parts(it)),
]
_BY_NAME = {name: way for names, way in _WAYS for name in names.split()}


class Layout(NamedTuple):
    # The nearest ancestor that is written in C.
    base: Any
    way: Callable[[Any, Any], Parts] | None
    dictionary: Any
    slots: list[Any]

    def attributes(self, value: object) -> dict[Any, Any]:
        found = self.dictionary.__get__(value) if self.dictionary else None
        return found if type(found) is dict else {}

    def slot_values(self, value: object) -> list[Any]:
        found: list[Any] = []
        for slot in self.slots:
            try:
                found += slot.__name__, slot.__get__(value)
            except AttributeError:
                continue
        return found


_layouts: dict[int, Layout] = {}


def _is_in_c(kind: type) -> bool:
    has_own_maker = type(class_dict(kind).get("__new__")) is BuiltinFunctionType
    return has_own_maker or _flags(kind) & (_IS_IMMUTABLE | _IS_HEAP_TYPE) != _IS_HEAP_TYPE


def _is_standard(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    return "-packages/" not in file


def layout_of(kind: type) -> Layout:
    layout = _layouts.get(id(kind))
    if layout is None:
        line = ancestors(kind)
        in_c = [it for it in line if _is_in_c(it)]
        base = next((it for it in in_c if it.__name__ != "Generic"), object)
        base = next((it for it in (BaseException, tuple) if issubclass(base, it)), base)
        dictionaries = (class_dict(it).get("__dict__") for it in line)
        kinds = ("getset_descriptor", "member_descriptor")
        own = [class_dict(it) for it in line if all(it is not other for other in in_c)]
        layout = _layouts[id(kind)] = Layout(
            base,
            _BY_NAME.get(base.__name__) if _is_standard(base) else None,
            next((it for it in dictionaries if type(it).__name__ in kinds), None),
            [it for names in own for it in names.values() if type(it) is MemberDescriptorType],
        )
    return layout


def forget_layouts() -> None:
    """A class may die, and another get its address."""
    _layouts.clear()

"""How to see into the objects of types that are written in C.

An entry is a type's name, its last part with the dot, or its package. A type with no entry is
opaque: if the project holds one, each use of it counts as a change.
"""

from __future__ import annotations

# As `Kind` in `native/parts.h`.
_LEAF, _CONTAINER, _BYTES, _RANDOM, _BUFFER, _LOCAL, _HIDDEN_RANDOM = range(1, 8)

_NAMES = {
    _LEAF: """
        object str bytes int float complex bool range slice ellipsis frozenset code frame traceback
        NotImplementedType PyCapsule getset_descriptor member_descriptor method_descriptor
        wrapper_descriptor classmethod_descriptor super dict_keys dict_values dict_items
        weakref .weakproxy .weakcallableproxy weakproxy weakcallableproxy re .Struct _struct
        datetime zoneinfo .Decimal operator typing types.GenericAlias types.UnionType _abc _json
        ._tuplegetter ._lru_cache_wrapper functools.KeyWrapper ._PlaceholderType _csv.Dialect
        unicodedata _thread.lock _thread.RLock _thread._ThreadHandle _thread._localdummy
        _contextvars.Token Token select _socket _ssl _asyncio sentinel
        cython_function_or_method fused_cython_function .cython_function_or_method instancemethod
        pybind11_static_property numpy.dtype numpy.ufunc numpy.generic
        numpy._ArrayFunctionDispatcher pydantic_core psycopg2 psycopg_binary psycopg_c _mysql
    """,
    _CONTAINER: """
        cell method builtin_function_or_method builtin_method method-wrapper property classmethod
        staticmethod mappingproxy functools.partial collections.deque types.SimpleNamespace
        _queue.SimpleQueue
    """,
    _BYTES: """
        itertools list_iterator tuple_iterator range_iterator enumerate map filter zip
        _io.StringIO _io.BytesIO decimal.Context
    """,
    _LOCAL: "_thread._local",
    _RANDOM: "_random.Random",
    _HIDDEN_RANDOM: ".RandomState",
    _BUFFER: "bytearray memoryview array.array numpy.ndarray",
}

KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}

"""Which code may call C that changes the process, or the world, where no comparison sees it."""

from __future__ import annotations

import sys
from types import FunctionType, ModuleType
from typing import Any

from . import code
from .reflection import namespace_of

# Their functions change only what they are given.
_PURE_MODULES = """
    _ast _bisect _blake2 _collections _contextvars _datetime _functools _hashlib _heapq _imp _io
    _json _md5 _opcode _operator _pickle _sha1 _sha2 _sha256 _sha512 _sre _stat _string _struct
    _symtable _tokenize _typing _weakref array binascii builtins cmath io itertools marshal math
    pyexpat unicodedata zlib
"""
# Of the other modules, the functions that do, or whose effect is seen in another way.
_PURE_FUNCTIONS = {
    "_abc": "_abc_init _abc_instancecheck _abc_subclasscheck get_cache_token",
    "_codecs": "decode encode lookup lookup_error charmap_build",
    "_csv": "get_dialect reader writer",
    "_locale": "getencoding localeconv nl_langinfo setlocale",
    "_thread": "allocate_lock get_ident",
    "_warnings": "warn warn_explicit",
    "posix": """_path_normpath _path_splitroot_ex access close cpu_count fspath fstat getcwd getcwdb
        get_terminal_size getegid geteuid getgid getpid getuid isatty listdir lstat open read
        readlink scandir stat strerror sysconf uname urandom""",
    "sys": """_getframe _getframemodulename audit exc_info exception exit getdefaultencoding
        getfilesystemencodeerrors getfilesystemencoding getrecursionlimit getsizeof intern""",
    "time": "gmtime localtime mktime monotonic perf_counter strftime strptime time time_ns",
}
_PURE = {name: set(names.split()) for name, names in _PURE_FUNCTIONS.items()}
_WHOLLY_PURE = set(_PURE_MODULES.split())
_verdicts: dict[int, bool] = {}


def is_pure(number: int) -> bool:
    """It goes by the names that the code spells, whether or not it came to call them."""
    if number not in _verdicts:
        function = code.codes.get(number)
        names = namespace_of(sys.modules.get(code.homes.get(number, "")))
        spelled = function.co_names if function else ()
        found = [names.get(name, sys.modules.get(name)) for name in spelled]
        _verdicts[number] = all(_is_harmless(it, spelled, 2) for it in found)
    return _verdicts[number]


def _is_harmless(value: Any, spelled: tuple[str, ...], depth: int) -> bool:
    kind = type(value)
    if kind is ModuleType:
        names = namespace_of(value)
        inner = (names[it] for it in spelled if it in names) if depth else ()
        return all(_is_harmless(it, spelled, depth - 1) for it in inner)
    if kind is FunctionType or "_function" not in kind.__name__:
        return True
    # A method has no module, and changes its object.
    module, name = value.__module__, value.__name__
    is_codec = module == "_codecs" and name.endswith(("_encode", "_decode"))
    return module is None or module in _WHOLLY_PURE or is_codec or name in _PURE.get(module, ())

"""`functools.lru_cache` runs no frame on a hit, so its counters tell."""

from __future__ import annotations

import functools
import gc
import weakref
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, MethodType
from typing import Any

from . import frames

_WRAPPER = type(functools.lru_cache(print))


def _codes(target: Any) -> Iterator[CodeType]:
    """The code that runs first when this is called."""
    if isinstance(target, FunctionType):
        yield target.__code__
    elif isinstance(target, functools.partial):
        yield from _codes(target.func)
    elif isinstance(target, (MethodType, staticmethod, classmethod)):
        yield from _codes(target.__func__)
    else:
        is_class = isinstance(target, type)
        for owner in (target if is_class else type(target)).__mro__:
            for name in ("__new__", "__init__") if is_class else ("__call__",):
                method = vars(owner).get(name)
                if isinstance(method, (FunctionType, staticmethod)):
                    yield from _codes(method)


class _Memo:
    def __init__(self, wrapper: Any) -> None:
        self.wrapper = weakref.ref(wrapper)
        self.hits, self.misses = _WRAPPER.cache_info(wrapper)[:2]


class Memos:
    def __init__(self, matters: Callable[[int], bool]) -> None:
        self._matters = matters
        self._all: dict[int, list[_Memo]] = {}
        self._mattering: set[int] = set()

    def install(self) -> None:
        for found in gc.get_objects():
            if type(found) is _WRAPPER:
                self._add(found, vars(found).get("__wrapped__"))
        plain = functools.update_wrapper

        @functools.wraps(plain)
        def update_wrapper(wrapper: Any, wrapped: Any, *rest: Any, **options: Any) -> Any:
            if type(wrapper) is _WRAPPER:
                self._add(wrapper, wrapped)
            return plain(wrapper, wrapped, *rest, **options)

        functools.update_wrapper = update_wrapper

    def _add(self, wrapper: Any, wrapped: Any) -> None:
        for code in _codes(wrapped):
            frames.kind_of(code)
            self._all.setdefault(id(code), []).append(_Memo(wrapper))
            if self._matters(id(code)):
                self._mattering.add(id(code))

    def include(self, function: int) -> None:
        if function in self._all:
            self._mattering.add(function)

    def take(self, counts: dict[int, int]) -> tuple[set[int], set[int]]:
        """The functions whose caches were hit since the last time, and those that were filled."""
        hit = set()
        for function in list(self._mattering):
            memos, misses_since = self._all[function], 0
            for memo in list(memos):
                wrapper = memo.wrapper()
                hits, misses = (0, 0) if wrapper is None else _WRAPPER.cache_info(wrapper)[:2]
                # Counters that fall were cleared, perhaps after a hit.
                if hits != memo.hits or misses < memo.misses:
                    hit.add(function)
                misses_since += misses - memo.misses
                memo.hits, memo.misses = hits, misses
                if wrapper is None:
                    memos.remove(memo)
            if function in counts and not misses_since:
                hit.add(function)
        return hit, self._mattering.intersection(counts)

"""All that collection has decided about each test: its marks, parameters and fixtures."""

from __future__ import annotations

from typing import Any

import pytest

# What pytest keeps on any node. The rest is the collector's own, such as a case that it has read.
_PYTESTS = """
    name parent config session path fspath keywords own_markers extra_keyword_matches _nodeid stash
    _store _report_sections _fixtureinfo fixturenames funcargs _request callspec originalname
"""
_USUAL = set(_PYTESTS.split())


def definitions(items: list[pytest.Item], unit: str) -> dict[tuple[str, str], list[object]]:
    found: dict[tuple[str, str], list[object]] = {}
    shared: dict[int, object] = {}
    for item in items:
        info = getattr(item, "_fixtureinfo", None)
        parts = found.setdefault((item.nodeid, unit), [])
        for owner in (*item.listchain()[1:], info):
            if id(owner) not in shared:
                shared[id(owner)] = _fixtures(info) if owner is info else _of_node(owner)
            parts.append(shared[id(owner)])
        parts.append(getattr(getattr(item, "callspec", None), "params", None))
        parts.append(" ".join(getattr(item, "fixturenames", ())))
    return found


def _of_node(node: Any) -> object:
    marks = [(it.name, it.args, it.kwargs) for it in node.own_markers if it.name != "parametrize"]
    own = tuple(item for item in vars(node).items() if item[0] not in _USUAL)
    return (type(node), *marks, *own)


def _fixtures(info: Any) -> object:
    known = getattr(info, "name2fixturedefs", {}).items()
    return tuple((name, *((it.baseid, it.scope, it.func) for it in all)) for name, all in known)

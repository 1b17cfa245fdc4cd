"""The packages that tox has installed from the project itself. They are judged like sources."""

from __future__ import annotations

import os
import sys

from ..markers import mark


def find_copies(root: str) -> dict[str, str]:
    """The folder of each. No test depends on this search, since either answer is safe."""
    work = f"{root}.tox/"
    found: dict[str, str] = {}
    for folder in sys.path:
        if type(folder) is str and folder.startswith(work) and folder.endswith("/site-packages"):
            mark("discover")
            names = os.listdir(folder) if os.path.isdir(folder) else []
            for info in (f"{folder}/{name}" for name in names):
                if info.endswith(".dist-info") and "/.tox/" in _text(f"{info}/direct_url.json"):
                    files = _text(f"{info}/RECORD").splitlines()
                    found.update({it.split("/")[0].split(".")[0]: folder for it in files})
            mark("end-discover")
    return found


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""

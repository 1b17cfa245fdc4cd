"""Version 1 of the marker protocol."""

from __future__ import annotations

# Bound now, because tests replace the functions of `os`.
from posix import access

_PREFIX = b"/dev/null/rtrace/1/"
_PIECE = 3800
WORST_LAST = ["passed", "skipped", "failed"]


def encode(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogatepass")


def spell(verb: str, fields: dict[str, str]) -> bytes:
    text = verb.encode()
    for key, value in fields.items():
        if value:
            escaped = encode(value).replace(b"%", b"%25").replace(b"/", b"%2F")
            text += b"/" + key.encode() + b"=" + escaped.replace(b"\0", b"%00")
    return text


def mark(verb: str, **fields: str) -> None:
    text = spell(verb, fields)
    while len(text) > _PIECE:
        access(_PREFIX + b"more/" + text[:_PIECE], 0)
        text = text[_PIECE:]
    access(_PREFIX + text, 0)


class Scan:
    """Within this, listing `folder` is a search, and counts only for names that match `only`.

    With no folder, it suspends the scans around it.
    """

    def __init__(self, folder: str = "", only: str = "") -> None:
        self.folder = folder
        self.only = only

    def __enter__(self) -> None:
        mark("scan", folder=self.folder, only=self.only)

    def __exit__(self, *_: object) -> None:
        mark("end-scan")

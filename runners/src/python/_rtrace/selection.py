"""The list of tests to skip, from `rtrace select -- CMD`."""

from __future__ import annotations

import contextlib
import os
import zlib

from .markers import encode

VARIABLE = "RTRACE_SELECTION"


def choose(unit: str, ids: list[str]) -> list[bool] | None:
    """Whether each test runs, or None if there is no usable list."""
    folder = os.environ.get(VARIABLE)
    if not folder or os.environ.get("RTRACE_TEST"):
        return None
    try:
        with open(os.path.join(folder, "selection"), "rb") as file:
            version, shard, shards, *fields = file.read().split(b"\0")
    except (OSError, ValueError):
        return None
    if version != b"1":
        return None
    rows = zip(fields[0::3], fields[1::3], fields[2::3])
    known = {b"%s\0%s\0" % (unit, name): verdict != b"skip" for verdict, unit, name in rows}
    keys = [b"%s\0%s\0" % (encode(unit), encode(name)) for name in ids]
    # Only the summary needs this.
    with contextlib.suppress(OSError), open(os.path.join(folder, "seen"), "ab", 0) as seen:
        seen.write(b"".join(keys))
    return [known.get(key, zlib.crc32(key) % int(shards) + 1 == int(shard)) for key in keys]

"""Carts, which are saved as JSON."""

import json
from pathlib import Path


def total(cart: Path) -> int:
    return sum(line["cents"] * line["count"] for line in json.loads(cart.read_text()))

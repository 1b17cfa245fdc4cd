"""Sales tax, from a table of rates."""

import csv
from pathlib import Path


def with_tax(cents: int, country: str, rates: Path) -> int:
    with rates.open(newline="") as file:
        percent = {row["country"]: int(row["percent"]) for row in csv.DictReader(file)}
    return cents + cents * percent[country] // 100

from pathlib import Path

from shop.tax import with_tax

FIXTURES = Path(__file__).parent / "fixtures"


def test_vat() -> None:
    assert with_tax(1000, "GB", FIXTURES / "rates.csv") == 1200

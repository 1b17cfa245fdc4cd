from pathlib import Path

from shop.cart import total
from shop.tax import with_tax

FIXTURES = Path(__file__).parent / "fixtures"


def test_amount_due() -> None:
    assert with_tax(total(FIXTURES / "cart.json"), "DE", FIXTURES / "rates.csv") == 1785

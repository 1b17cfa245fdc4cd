from pathlib import Path

from shop.cart import total

FIXTURES = Path(__file__).parent / "fixtures"


def test_total() -> None:
    assert total(FIXTURES / "cart.json") == 1500


def test_empty_cart() -> None:
    assert total(FIXTURES / "empty_cart.json") == 0

#include "pricing.h"

int with_tax(int cents) { return cents * (100 + TAX_PERCENT) / 100; }

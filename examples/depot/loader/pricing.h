#pragma once

constexpr int TAX_PERCENT = 20;

int with_tax(int cents);

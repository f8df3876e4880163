#!/bin/sh
cat >> shop.py <<'END'


def dearest(prices):
    return max(prices, default=0)
END

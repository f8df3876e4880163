#!/bin/sh
cat >> shop.py <<'END'


def with_tax(cents, percent):
    return cents * (100 + percent) // 100
END

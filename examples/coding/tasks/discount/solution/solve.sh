#!/bin/sh
cat >> shop.py <<'END'


def discount(cents, percent):
    return cents * (100 - percent) // 100
END

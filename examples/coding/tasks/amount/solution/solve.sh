#!/bin/sh
cat >> shop.py <<'END'


def amount(cents):
    return f"{cents / 100:,.2f} EUR"
END

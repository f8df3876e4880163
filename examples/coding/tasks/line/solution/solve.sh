#!/bin/sh
cat >> shop.py <<'END'


def line(name, cents):
    return f"{name}: {cents / 100:,.2f} EUR"
END

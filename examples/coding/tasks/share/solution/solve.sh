#!/bin/sh
cat >> shop.py <<'END'


def share(cents, people):
    return cents // people
END

"""Prices of a small shop. Every amount is a whole number of cents."""


def total(prices):
    return sum(prices)

"""Dollars and joules."""

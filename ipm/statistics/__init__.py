"""Intervals, tests and verdicts, on plain arrays of numbers."""

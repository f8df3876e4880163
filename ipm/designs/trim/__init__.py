"""Trimming: search for a cheaper configuration, and then test it on trials that the search never saw."""

"""Spreading units of work, and code scoring, over a Ray cluster. The driver keeps the one journal and the caps."""

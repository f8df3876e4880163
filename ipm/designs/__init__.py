"""Designs: which configurations run next on which tasks, and which contrasts they answer. One file a design."""

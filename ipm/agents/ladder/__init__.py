"""The ladder: one file a component."""

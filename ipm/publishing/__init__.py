"""From plan to published record."""

"""The discovery lab: a task that answers back. See docs/lab.md."""

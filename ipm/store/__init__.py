"""A run's files: `run.json` and the journal."""

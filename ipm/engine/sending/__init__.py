"""Getting a call to its model and back, within the run's caps."""

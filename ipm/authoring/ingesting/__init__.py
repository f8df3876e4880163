"""Reading the trials that other tools ran."""

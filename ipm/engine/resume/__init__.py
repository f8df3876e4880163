"""What earlier runs have paid for, and whether this one may take it."""

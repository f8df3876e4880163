"""The checks that `ipm verify` makes, one a file."""

"""Running model-written code away from the host."""

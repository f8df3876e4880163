"""References and scoring. Nothing here calls the model under test."""

"""What ships with ipm but is no part of its core, which reaches it only through `ipm/seams.py`."""

"""What a trim found, from the files of its run."""

"""What a run is asked to do: its options, and whether two runs are the same."""

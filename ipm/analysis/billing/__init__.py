"""What each rung would be billed if it ran alone, call by call."""

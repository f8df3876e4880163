"""One trial: what its agent may do, and what it is charged."""

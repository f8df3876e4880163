"""The tools that ipm ships, and the wrapper for a user's own."""

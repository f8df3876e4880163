"""A program that has never heard of ipm, as one more agent."""

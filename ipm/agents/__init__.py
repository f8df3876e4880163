"""The things that are measured: the built-in ladder, and users' own agents."""

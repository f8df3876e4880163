"""Workspaces: a new sandbox for each trial of a task that changes files, and another for its tests."""

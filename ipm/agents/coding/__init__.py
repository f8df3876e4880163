"""Agents that work in a workspace: a program, a harness, and the tool that a Python agent gets."""

"""Importers for the abstract-reasoning suites, each in its published layout."""

"""The types and Protocols that every other part builds on."""

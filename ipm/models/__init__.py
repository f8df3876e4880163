"""Reaching models: their providers, their prices and energy, and the gateway through which a program calls them."""

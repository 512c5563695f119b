"""Bril, as text and as JSON."""

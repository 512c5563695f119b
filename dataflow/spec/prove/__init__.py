"""Prove or refute the laws of a spec."""

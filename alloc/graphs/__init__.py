"""Interference graphs, and the colors that each node may take."""

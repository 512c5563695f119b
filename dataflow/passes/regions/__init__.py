"""Regions from a profile: traces, superblocks and hyperblocks."""

"""Parse a spec, and check its types."""

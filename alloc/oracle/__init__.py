"""Exact answers: reductions, bounds, and the Z3 encodings. See docs/oracle.md."""

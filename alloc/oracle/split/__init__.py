"""The fewest loads and stores over all allocations, with a proof. See docs/splitting-oracle.md."""

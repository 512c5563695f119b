"""C, compiled by clang and lifted back to its own variables and statements."""

"""Three-address code, as textbooks print it."""

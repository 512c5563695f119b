"""Load, type-check and compile specs, and prove their laws."""

"""The fixpoint engine. It knows no spec and no file format."""

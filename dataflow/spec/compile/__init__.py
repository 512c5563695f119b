"""Bind a spec to a function, as equations for the engine."""

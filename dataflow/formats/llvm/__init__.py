"""LLVM IR, as text."""

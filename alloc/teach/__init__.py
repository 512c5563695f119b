"""Exercises in register allocation, and their marking."""

"""Checkers. They share no liveness or interference code with the allocators."""

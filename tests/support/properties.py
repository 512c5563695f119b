"""The settings of every property test: seeded, with no deadline and no database."""

from hypothesis import HealthCheck, settings


def examples(count):
    """Use it above `@given`."""
    return settings(
        max_examples=count, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )

"""How an allocation can fail, on input that is well formed."""

from dataflow.errors import MeetpointError


class TooFewRegistersError(MeetpointError):
    """No amount of spilling fits the input into this many registers."""


class AllocatorError(MeetpointError):
    """An allocator gave no answer, or one that the checker rejects."""

"""How a fit ended. A failed Cholesky gives NaN without raising, so every fit carries one of these."""

from enum import IntEnum


class Status(IntEnum):
    """From best to worst, so that the status of several steps is their maximum."""

    OK = 0
    JITTER = 1
    NOT_CONVERGED = 2
    FAILED = 3

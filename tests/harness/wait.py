"""Waiting for conditions."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Only a failing test waits this long, so it can be generous enough for a loaded machine.
PATIENCE = 90.0


def wait_for(
    what: str,
    probe: Callable[[], T | None],
    *,
    ignoring: tuple[type[Exception], ...] = (),
    timeout: float = PATIENCE,
    interval: float = 0.02,
) -> T:
    """Returns the first true result of `probe`."""
    deadline = time.monotonic() + timeout
    while True:
        last_error = None
        try:
            if result := probe():
                return result
        except ignoring as error:
            last_error = error
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:.0f} s for {what}") from last_error
        time.sleep(interval)

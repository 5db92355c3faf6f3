"""Say how long work is getting on. The clock decides only what is said, never what is done."""

import sys
import time
from collections.abc import Callable

_PATIENCE = 10.0  # seconds before the first line, and between any two


def reporter(task: str, *, enabled: bool = True) -> Callable[[str], None]:
    """A function to call with each step. It prints plain lines, which suit a log or a notebook."""
    start = last = time.monotonic()

    def say(step: str) -> None:
        nonlocal last
        if enabled and (now := time.monotonic()) - last > _PATIENCE:
            print(f"{task}, {now - start:.0f} s: {step}", file=sys.stderr, flush=True)
            last = now

    return say

"""Machine code for the few loops that array operations serve badly.

Numba compiles each NumPy function that a loop calls as well, so they leave that to their callers.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba


def compiled[F: Callable[..., object]](function: F, **options: Any) -> F:
    """To machine code that divides by zero as NumPy does. ``options`` go to ``numba.njit``."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # with no folder to write to, each process compiles it anew
        dispatcher.enable_caching()
    return cast("F", dispatcher)

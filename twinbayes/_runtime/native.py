"""Machine code for the few loops that array operations serve badly."""

from collections.abc import Callable
from typing import cast

import numba


def compiled[F: Callable[..., object]](function: F) -> F:
    """To machine code that is cached on disk, and that divides by zero as NumPy does."""
    return cast("F", numba.njit(cache=True, nogil=True, error_model="numpy")(function))

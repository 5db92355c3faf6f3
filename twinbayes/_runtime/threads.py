"""Keep BLAS to one thread where its matrices are small: further threads would only busy-wait."""

from contextlib import AbstractContextManager
from functools import cache

import scipy.linalg  # noqa: F401  (a limit reaches only the libraries that are loaded)
from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)  # finding the libraries takes milliseconds


def one_thread() -> AbstractContextManager[object]:
    """The context in which NumPy's and SciPy's BLAS use a single thread."""
    return _pools().limit(limits=1)

"""Settings that belong to the whole process, when calls come from several threads."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, wraps

import scipy.linalg  # noqa: F401  (a limit reaches only the libraries that are loaded)
from threadpoolctl import ThreadpoolController

type Setting = Callable[[], AbstractContextManager[object]]

# PyTensor's settings are global, and each of its functions keeps its work in one set of buffers.
PYTENSOR_LOCK = threading.RLock()
_pools = cache(ThreadpoolController)  # finding the libraries takes milliseconds


def process_wide(setting: Setting) -> Setting:
    """The first thread to enter makes the setting, and the last to leave undoes it.

    If each undid its own, the second would put back what the first had set.
    """
    lock, undo, users = threading.Lock(), ExitStack(), 0

    @wraps(setting)
    @contextmanager
    def shared() -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                undo.enter_context(setting())
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    undo.close()

    return shared


@process_wide
def one_thread() -> AbstractContextManager[object]:
    """Keep BLAS to one thread, where its matrices are small: further ones would only busy-wait."""
    return _pools().limit(limits=1)


def usable_cores() -> int:
    """The cores, or the share of them that joblib and Dask give a worker by OMP_NUM_THREADS."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(share)) if share.isdigit() else os.cpu_count() or 1

"""Silence the libraries' logs and warnings. The verdict makes its own diagnosis of the draws."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from twinbayes._runtime.threads import process_wide

_LOGGERS = ("pymc", "pytensor", "arviz", "arviz_stats", "matplotlib")
_THEIR_MODULES = r"(pymc|pytensor|numba|nutpie|arviz\w*|matplotlib|xarray\w*|numpy|scipy)(\.|$)"


@contextmanager
def quiet() -> Iterator[None]:
    """Hide log lines and warnings that the libraries raise about themselves.

    It also serves as a decorator. Put it around the whole of a public function: the libraries use
    ``warnings.catch_warnings``, which from two threads leaves a filter behind, and this undoes it.
    """
    with _silenced(), np.errstate(all="ignore"):
        yield


@process_wide
@contextmanager
def _silenced() -> Iterator[None]:
    levels = {logger: logger.level for logger in map(logging.getLogger, _LOGGERS)}
    try:
        for logger in levels:
            logger.setLevel(logging.CRITICAL)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=_THEIR_MODULES)
            # joblib warns when it replaces a worker that compiling has made larger.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)

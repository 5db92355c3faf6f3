"""Silence the libraries' logs and warnings. The verdict makes its own diagnosis of the draws."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from twinbayes._runtime.threads import process_wide

_LOGGERS = ("pymc", "pytensor", "arviz", "arviz_stats", "matplotlib")
_THEIR_MODULES = r"(pymc|pytensor|numba|nutpie|arviz\w*|matplotlib|xarray\w*|numpy|scipy)(\.|$)"
_levels: dict[logging.Logger, int] = {}  # to go back to


@contextmanager
def quiet() -> Iterator[None]:
    """Hide log lines and warnings that the libraries raise about themselves.

    It also serves as a decorator. Put it around the whole of a public function: the libraries use
    ``warnings.catch_warnings``, which from two threads leaves a filter behind, and this undoes it.
    """
    with restoring(), np.errstate(all="ignore"):
        # On every entry, since a library that was imported meanwhile has made its own settings.
        warnings.filterwarnings("ignore", module=_THEIR_MODULES)
        for logger in map(logging.getLogger, _LOGGERS):
            if (level := logger.level) != logging.CRITICAL:
                _levels[logger] = level
                logger.setLevel(logging.CRITICAL)
        yield


@process_wide
@contextmanager
def restoring() -> Iterator[None]:
    """Put back the warning filters, and the levels of the loggers that ``quiet`` silenced."""
    try:
        with warnings.catch_warnings():
            yield
    finally:
        while _levels:
            logger, level = _levels.popitem()
            if logger.level == logging.CRITICAL:
                logger.setLevel(level)

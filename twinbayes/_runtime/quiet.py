"""Silence the libraries' logs and warnings. The verdict makes its own diagnosis of the draws."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_LOGGERS = ("pymc", "pytensor", "arviz", "arviz_stats", "matplotlib")
_THEIR_MODULES = r"(pymc|pytensor|numba|nutpie|arviz\w*|matplotlib|xarray\w*|numpy|scipy)(\.|$)"


@contextmanager
def quiet() -> Iterator[None]:
    """Hide log lines and warnings that the libraries raise about themselves."""
    levels = {logger: logger.level for logger in map(logging.getLogger, _LOGGERS)}
    try:
        for logger in levels:
            logger.setLevel(logging.CRITICAL)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.filterwarnings("ignore", module=_THEIR_MODULES)
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)

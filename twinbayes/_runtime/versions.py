"""The versions behind a result."""

import platform
from functools import cache
from importlib.metadata import version

_LIBRARIES = ("twinbayes", "pymc", "pytensor", "nutpie", "arviz", "numba", "numpy", "scipy")


@cache
def _installed() -> tuple[tuple[str, str], ...]:
    return (*((name, version(name)) for name in _LIBRARIES), ("python", platform.python_version()))


def versions() -> dict[str, str]:
    """Of twinbayes, Python and the libraries that can change a number."""
    return dict(_installed())

"""The one interface for a log density of many points: an array with a point in each row.

The density need not be normalised. It is −∞ outside the support, and may be NaN where a formula
fails.
"""

from collections.abc import Callable

import numpy as np

from twinbayes.values import Array

type LogDensity = Callable[[Array], Array]
"""From points[n, dimension] to values[n]."""

type LogDensityAndGradient = Callable[[Array], tuple[Array, Array]]
"""From points[n, dimension] to values[n] and gradients[n, dimension]."""

_STEP = np.finfo(float).eps ** (1 / 3)  # balances a central difference's bias and its rounding


def by_differences(log_density: LogDensity, along: Array | None = None) -> LogDensityAndGradient:
    """For a density that has no gradient of its own: in every coordinate, or ``along`` some."""

    def function(points: Array) -> tuple[Array, Array]:
        size, gradients = points.shape[1], np.zeros(points.shape)
        moved = np.arange(size) if along is None else along
        steps = _STEP * (1 + np.abs(points[:, moved]))
        offsets = steps[..., None] * (moved[:, None] == np.arange(size))
        ahead, behind = (
            log_density((points[:, None] + sign * offsets).reshape(-1, size)) for sign in (1, -1)
        )
        with np.errstate(invalid="ignore"):  # beside a cliff
            gradients[:, moved] = (ahead - behind).reshape(steps.shape) / (2 * steps)
        return log_density(points), np.nan_to_num(gradients, posinf=0, neginf=0)

    return function

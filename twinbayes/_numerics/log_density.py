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


def by_differences(log_density: LogDensity) -> LogDensityAndGradient:
    """For a density that has no gradient of its own. It costs two evaluations a dimension."""

    def function(points: Array) -> tuple[Array, Array]:
        steps = _STEP * (1 + np.abs(points))
        offsets = steps[:, None] * np.eye(points.shape[1])
        ahead, behind = (
            log_density((points[:, None] + sign * offsets).reshape(-1, points.shape[1]))
            for sign in (1, -1)
        )
        with np.errstate(invalid="ignore"):  # beside a cliff
            slopes = (ahead - behind).reshape(points.shape) / (2 * steps)
        return log_density(points), np.nan_to_num(slopes, posinf=0, neginf=0)

    return function

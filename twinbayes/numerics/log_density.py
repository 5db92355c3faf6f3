"""The one interface for a log density of many points: an array with a point in each row.

The density need not be normalised. It is −∞ outside the support, and may be NaN where a formula
fails.
"""

from collections.abc import Callable

from twinbayes.values import Array

type LogDensity = Callable[[Array], Array]
"""From points[n, dimension] to values[n]."""

type LogDensityAndGradient = Callable[[Array], tuple[Array, Array]]
"""From points[n, dimension] to values[n] and gradients[n, dimension]."""

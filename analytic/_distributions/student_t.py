"""Student's t, whose mean is NaN where it does not exist."""

from typing import Any

import numpy as np
from scipy import stats


class _TWithMoments(type(stats.t)):  # type: ignore[misc]
    def _stats(self, df: Any) -> tuple[Any, ...]:
        mean, *higher = super()._stats(df)
        return np.where(df > 1, mean, np.nan), *higher  # SciPy says +∞, of a symmetric density


student_t = _TWithMoments(name="t")

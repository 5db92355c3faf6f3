"""The types of arrays and seeds that every layer shares."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Point = Mapping[str, Array]
"""A value for each variable. Leading axes, the same for all, index draws."""
type Seed = int | np.random.Generator | np.random.SeedSequence | None

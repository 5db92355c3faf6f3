"""A known posterior, as plain NumPy functions for a sampler that knows nothing of PyMC."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from twinbayes._check.result import Result
from twinbayes.cases.case import Case
from twinbayes.testing._assertions import LEVEL, assert_matches
from twinbayes.values import Array, InputError, Reference, Seed

if TYPE_CHECKING:
    import pymc as pm

    from twinbayes._pymc import Density


@dataclass(frozen=True, eq=False)
class Target:
    """A posterior over an unconstrained vector, with its reference. All is built on first use.

    The functions take one point, or an array of points along its last axis.

    Attributes
    ----------
    name, tags
        The tags say what makes it hard.
    size
        The length of a point.
    model, reference
        The PyMC model, and its posterior and evidence.
    """

    name: str
    tags: frozenset[str]
    _build: Callable[[], Case] = field(repr=False)

    @property
    def model(self) -> "pm.Model":
        return self._case.model

    @property
    def reference(self) -> Reference:
        return self._case.exact

    @property
    def size(self) -> int:
        return self._density.size

    def initial_point(self, seed: Seed = None, count: int | None = None) -> Array:
        """PyMC's starting point, jittered by up to 1; with ``count``, that many rows."""
        rng = np.random.default_rng(seed)
        if count is None:
            return self._density.initial_point(rng)
        return np.stack([self._density.initial_point(rng) for _ in range(count)])

    def log_density(self, points: ArrayLike) -> Array:
        """The log joint density, Jacobians included: its integral is the evidence. Never NaN."""
        rows, leading = self._rows(points)
        values = self._density.log_density(rows)
        return np.where(np.isnan(values), -np.inf, values).reshape(leading)[()]

    def gradient(self, points: ArrayLike) -> Array:
        """The gradient of ``log_density``."""
        rows, leading = self._rows(points)
        return self._density.log_density_and_gradient(rows)[1].reshape(*leading, self.size)

    def constrain(self, points: ArrayLike) -> dict[str, Array]:
        """The model's variables as they are declared."""
        rows, leading = self._rows(points)
        values = self._density.constrain(rows)
        return {name: x.reshape(leading + x.shape[1:]) for name, x in values.items()}

    def assert_matches(self, points: ArrayLike, *, level: float = LEVEL) -> Result:
        """Assert that unconstrained draws of shape (chain, draw, size) are of this posterior."""
        __tracebackhide__ = True
        if np.ndim(points) != 3:
            raise InputError(
                f"points have shape {np.shape(points)}; give array[chain, draw, {self.size}]. "
                "One chain is points[None]."
            )
        return assert_matches(self.reference, self.constrain(points), level=level)

    @cached_property
    def _case(self) -> Case:
        return self._build()

    @cached_property
    def _density(self) -> "Density":
        from twinbayes._pymc import compile_density

        return compile_density(self.model)

    def _rows(self, points: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        array = np.asarray(points, dtype=float)
        if array.shape[-1:] != (self.size,):
            raise InputError(
                f"points have shape {array.shape}; a point of {self.name} has {self.size} "
                "coordinates, along the last axis."
            )
        return array.reshape(-1, self.size), array.shape[:-1]

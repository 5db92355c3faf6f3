"""The posterior's density at whole draws: the reference's own, or else the model's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from twinbayes._verdict.variables import Variable
from twinbayes.values import Array, Point, Reference

if TYPE_CHECKING:
    from twinbayes._pymc import Density

_CHUNK = 200  # points at once, as a closed form may hold a number for each point and row of data


@dataclass(frozen=True)
class JointDensity:
    """``density`` is that of the model which the reference integrated, if that is at hand."""

    reference: Reference
    variables: Sequence[Variable]
    density: "Density | None"

    @classmethod
    def of(
        cls, reference: Reference, variables: Sequence[Variable], density: "Density | None"
    ) -> "JointDensity":
        """A model that has other variables, or is held to a twin, is not the posterior."""
        free = [variable for variable in variables if not variable.derived]
        own = density is not None and reference.source == "density"
        names = {slot.name for slot in density.slots if np.prod(slot.shape)} if density else None
        same = own and names == {variable.name for variable in free}
        return cls(reference, free, density if same else None)

    @property
    def known(self) -> bool:
        return self.density is not None or self.reference.log_density is not None

    def at(self, indices: Array) -> Point:
        """Some of the draws, which are numbered chain after chain."""
        chain, draw = np.divmod(indices, self.variables[0].values.shape[1])
        point = {variable.name: variable.values[chain, draw] for variable in self.variables}
        slots = self.density.slots if self.density else ()
        return {slot.name: np.empty((len(indices), 0)) for slot in slots} | point

    def log_posterior(self, point: Point) -> Array:
        """Normalised, and without transforms. It is slow, and meant for a few points."""
        if self.reference.log_density is not None:
            return self.reference.log_density(point)
        from twinbayes._verdict.identity import log_integral  # which loads PyMC

        assert self.density is not None
        return self.density.log_joint(point) - log_integral(self.reference)

    def statistic(self, point: Point) -> Array:
        """The log density in whichever coordinates it is quickest; NaN where it is not defined."""
        count = len(next(iter(point.values())))
        if self.density is not None:
            rows, found = self.density.unconstrain(point), np.full(count, np.nan)
            inside = np.isfinite(rows).all(axis=1)
            found[inside] = self.density.log_density(rows[inside]) if inside.any() else []
            return found
        parts = (
            {name: x[start : start + _CHUNK] for name, x in point.items()}
            for start in range(0, count, _CHUNK)
        )
        try:
            return np.concatenate([self.log_posterior(part) for part in parts])
        except (ValueError, IndexError):  # as SciPy's densities raise outside their support
            return np.full(count, np.nan)

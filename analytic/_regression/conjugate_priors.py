"""The priors under which a proposal for a linear regression is its exact posterior."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from twinbayes.analytic._regression import mixture_proposal, subsets
from twinbayes.analytic._regression.mixture_proposal import ScaledPoints
from twinbayes.analytic._regression.sequential import Step
from twinbayes.values import Array
from twinbayes.values.shrinkage import SpikeAndSlab

_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


class NormalPriors(NamedTuple):
    """N(mean, sd²), element by element: as ``sequential.Priors``, and as one of its steps."""

    mean: Array
    sd: Array

    def bulk(self) -> tuple[Array, Array]:
        return self.mean, self.sd

    def log_density(self, v: Array) -> Array:
        return -(((v - self.mean) / self.sd) ** 2) / 2 - np.log(self.sd) - _LOG_ROOT_TWO_PI

    def logpdf(self, v: Array) -> Array:
        return self.log_density(v)

    def ppf(self, q: Array) -> Array:
        return self.mean + self.sd * special.ndtri(q)

    def tilted_moments(self, precision: Array, shift: Array) -> tuple[Array, Array]:
        var = 1 / (precision + self.sd**-2)
        return var * (shift + self.mean / self.sd**2), var

    def step(self, column: int, precision: float, shift: float, spread: float) -> Step:
        own = NormalPriors(self.mean[column], self.sd[column])

        def tilted(shifts: Array) -> NormalPriors:
            mean, var = own.tilted_moments(np.asarray(precision), shifts)
            return NormalPriors(mean, np.sqrt(var))

        return tilted


@dataclass(frozen=True, eq=False)
class SubsetSampler:
    """A ``Sampler`` under a spike-and-slab prior: a subset, and then its ridge posterior.

    Densities are along the coefficients that are not 0, and probabilities along those that are. A
    ``defensive`` one draws half of its subsets from the prior's support evenly, so that even a very
    unlikely column is seen.
    """

    design: Array
    response: Array
    prior: SpikeAndSlab
    defensive: bool
    components: int = 1

    def transport(self, uniforms: Array) -> tuple[ScaledPoints, Array]:
        numbers, _ = mixture_proposal.pick(np.exp(self._log_chances), uniforms)
        taken, sd = self._terms.members(numbers), self.prior.slab_sd
        z = special.ndtri(uniforms[:, 1 : 1 + sd.size])
        mean, deviation = subsets.draw(self.design * sd, self.response, taken, z)
        points = ScaledPoints((mean + deviation) * sd, *np.ones((2, len(z))))
        return points, self.log_density(points)

    def log_density(self, points: ScaledPoints) -> Array:
        misfit = np.square(points.v @ self.design.T - self.response).sum(-1)
        numbers = self._terms.number(points.v != 0)
        of_slabs = np.where(points.v == 0, 0, self._log_slab(points.v)).sum(-1)
        return self._log_chances[numbers] + of_slabs - misfit / 2 - self._log_fits[numbers]

    def log_prior(self, points: ScaledPoints) -> Array:
        of_slabs = np.where(points.v == 0, 0, self._log_slab(points.v)).sum(-1)
        return self._terms.log_prior_of(points.v != 0) + of_slabs

    def missed_mass(self, log_top_weight: float = 1e300) -> float:
        return 0.0

    @cached_property
    def _terms(self) -> subsets.Terms:
        return subsets.Terms(self.prior.inclusion, self.prior.terms)

    @cached_property
    def _log_fits(self) -> Array:
        tree = subsets.Tree(self.design * self.prior.slab_sd, self.response, self._terms)
        return -tree.determinants_and_misfits().sum(0) / 2

    @cached_property
    def _log_chances(self) -> Array:
        found = special.log_softmax(self._log_fits + self._terms.log_priors)
        return np.logaddexp(found, -np.log(found.size)) - np.log(2) if self.defensive else found

    def _log_slab(self, v: Array) -> Array:
        return NormalPriors(np.zeros(()), self.prior.slab_sd).log_density(v)

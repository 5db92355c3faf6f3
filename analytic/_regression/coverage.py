"""Give every mode that a search finds a sampler of its own, and own up to those left without.

An importance sampler that misses a mode shows no sign of it: its weights are even, its error small.
So the weight is also evaluated at probes in each basin, where the sampler may never go.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from twinbayes.analytic._regression import basins, sequential
from twinbayes.analytic._regression.sequential import Proposal, Target
from twinbayes.analytic._regression.tabulated import TabulatedPriors
from twinbayes.values import Array

_MOST_PROPOSALS = 8
_PROBES = 16  # in each basin
_NEGLECT = np.log(100)  # a probe whose weight is this far above the mean is seldom reached
_TOLERATED = 1e-4  # the neglected mass that needs no further proposal


class Cover(NamedTuple):
    """A mixture of proposals; and probes, each with the posterior mass that it stands for."""

    proposals: tuple[Proposal, ...]
    shares: Array
    probe_masses: Array = np.zeros(0)
    probe_log_weights: Array = np.zeros(0)

    def unseen(self, log_top_weight: float = 1e300) -> float:
        """Roughly, the mass at weights far above this one; by default, where no proposal goes."""
        return float(self.probe_masses[self.probe_log_weights > log_top_weight + 1].sum())

    def transport(self, uniforms: Array) -> tuple[Array, Array, Array]:
        """As ``sequential.transport``. The first column also picks the proposal."""
        if len(self.proposals) == 1:
            return sequential.transport(self.proposals[0], uniforms)
        ends = np.cumulative_sum(self.shares, include_initial=True)
        picks = np.searchsorted(ends[1:-1], uniforms[:, 0])
        uniforms = np.column_stack(
            [(uniforms[:, 0] - ends[picks]) / self.shares[picks], uniforms[:, 1:]]
        )
        v = np.empty((len(uniforms), self.proposals[0].order.size))
        for k, proposal in enumerate(self.proposals):
            v[picks == k] = sequential.transport(proposal, uniforms[picks == k])[0]
        log_densities = np.array([sequential.log_proposal(x, v) for x in self.proposals])
        return v, np.ones(len(v)), _log_weights(self, v, log_densities)


def cover(target: Target) -> Cover:
    """A log-concave posterior has one mode, and gets one proposal."""
    sites, priors = sequential.propagate(target), target.priors
    found = Cover((sequential.fit(target, sites),), np.ones(1))
    if not isinstance(priors, TabulatedPriors) or priors.log_concave:
        return found
    rng, p = np.random.default_rng(0), sites.mean.size
    known = basins.search(target, priors, sites.mean)
    probes, masses = _probes(target, known, rng)
    pilot = rng.random((2048, p))

    proposals, log_densities = [*found.proposals], []
    tried: list[int] = []
    while True:
        log_densities.append(sequential.log_proposal(proposals[-1], probes))
        # Each gets the mass that it covers best, and a floor, since these masses are rough.
        served = np.bincount(np.argmax(log_densities, axis=0), masses, len(proposals))
        shares = served + 0.25 / len(proposals)
        found = Cover(tuple(proposals), shares / shares.sum(), masses)
        log_weights = _log_weights(found, probes, np.array(log_densities))
        log_mean = logsumexp(found.transport(pilot)[2]) - np.log(len(pilot))
        neglected = (masses * (log_weights > log_mean + _NEGLECT)).reshape(-1, _PROBES).sum(1)
        neglected[tried] = 0
        if neglected.sum() >= _TOLERATED and len(proposals) < _MOST_PROPOSALS - 1:
            tried.append(int(neglected.argmax()))
        elif tried and 0 not in tried:
            # Between modes lie ridges that the prior's tails hold up. Propagated sites cut them
            # off and a basin's own do not, so the heaviest basin gets its own too.
            tried.append(0)
        else:
            return found._replace(probe_log_weights=log_weights)
        proposals.append(sequential.fit(target, known.sites(tried[-1])))


def _probes(target: Target, known: basins.Basins, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draws from each basin's Gaussian, which share its mass out by their importance weights."""
    z = rng.standard_normal((len(known.mean), _PROBES, known.mean.shape[1]))
    probes = known.mean[:, None] + z @ known.colour.mT
    with np.errstate(invalid="ignore"):  # all of a basin's probes can lie outside the support
        within = softmax(target.log_density(probes, np.ones(())) + np.square(z).sum(2) / 2, axis=1)
    return np.concatenate(probes), np.nan_to_num(known.shares[:, None] * within).ravel()


def _log_weights(mixture: Cover, v: Array, log_densities: Array) -> Array:
    log_target = mixture.proposals[0].target.log_density(v, np.ones(len(v)))
    with np.errstate(invalid="ignore"):
        log_weights = log_target - logsumexp(log_densities, 0, mixture.shares[:, None])
    return np.where(np.isnan(log_weights), -np.inf, log_weights)

"""A mixture importance proposal with a component for each local mode that needs one.

An importance sampler that misses a mode shows no sign of it: its weights are even, its error small.
So the weight is also evaluated at probes in each mode, where the sampler may never go. The mass of
the probes whose weight is still far above any that was drawn is added to the stated errors.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import logsumexp, softmax

from twinbayes.analytic._regression import local_modes, sequential
from twinbayes.analytic._regression.sequential import RegressionTarget, SequentialProposal, Sites
from twinbayes.analytic._regression.tabulated import TabulatedPriors
from twinbayes.values import Array

# Unless a source is given, found by trial on the problems of benchmarks/regression_reference.py.
_MOST_PROPOSALS = 8
_PROBES = 16  # in each mode
_PILOT_POINTS = 2048
_NEGLECT = np.log(100)  # a probe whose weight is this far above the mean is seldom reached
_TOLERATED = 1e-4  # the neglected mass that needs no further component
_COLLINEAR = 30  # the condition index from which Belsley, Kuh and Welsch (1980) call columns so
_FLAT = 1e3  # the sd of a flat site, over the size of the coefficients
_DEFENSIVE_SHARE = 0.25  # spread evenly over the components, since the modes' masses are rough


class ScaledPoints(NamedTuple):
    """A row for each: the coefficients over the priors' unit, t, and the prior's own scale."""

    v: Array
    t: Array
    scale: Array

    def at(self, rows: Array) -> "ScaledPoints":
        return ScaledPoints(*(field[rows] for field in self))


class RegressionProposal(Protocol):
    """An importance proposal for a regression's posterior."""

    @property
    def components(self) -> int:
        """How many sequential samplers a point is weighed under."""

    def transport(self, uniforms: Array) -> tuple[ScaledPoints, Array]:
        """Points, and the proposal's log density at them."""

    def log_density(self, points: ScaledPoints) -> Array:
        """The proposal's, at any points."""

    def log_prior(self, points: ScaledPoints) -> Array:
        """Of v, and of the scale if that is unknown."""

    def missed_mass(self, log_top_weight: float = 1e300) -> float:
        """Roughly, the mass at weights far above this multiple of their mean.

        By default, the mass where no component goes at all.
        """


class SequentialMixture(NamedTuple):
    """A proposal for a known scale. Each probe has a mass, and a weight relative to the mean."""

    proposals: tuple[SequentialProposal, ...]
    shares: Array
    probe_masses: Array = np.zeros(0)
    probe_log_weights: Array = np.zeros(0)
    modes: local_modes.Modes | None = None

    @property
    def components(self) -> int:
        return len(self.proposals)

    def transport(self, uniforms: Array) -> tuple[ScaledPoints, Array]:
        """The first column also picks the component."""
        if len(self.proposals) == 1:
            v, t, log_density = sequential.transport(self.proposals[0], uniforms)
            return ScaledPoints(v, t, np.ones(t.size)), log_density
        picks, uniforms = pick(self.shares, uniforms)
        points = ScaledPoints(
            np.empty((picks.size, self.proposals[0].order.size)), *np.ones((2, picks.size))
        )
        each = np.empty((len(self.proposals), picks.size))
        for k, proposal in enumerate(self.proposals):
            own = picks == k
            points.v[own], points.t[own], each[k, own] = sequential.transport(
                proposal, uniforms[own]
            )
        for k, proposal in enumerate(self.proposals):
            each[k, picks != k] = sequential.log_proposal(proposal, *points.at(picks != k)[:2])
        return points, logsumexp(each, 0, self.shares[:, None])

    def log_density(self, points: ScaledPoints) -> Array:
        each = [sequential.log_proposal(x, points.v, points.t) for x in self.proposals]
        return logsumexp(each, 0, self.shares[:, None])

    def log_prior(self, points: ScaledPoints) -> Array:
        return self.proposals[0].target.priors.log_density(points.v).sum(-1)

    def missed_mass(self, log_top_weight: float = 1e300) -> float:
        return float(self.probe_masses[self.probe_log_weights > log_top_weight + 1].sum())


def pick(shares: Array, uniforms: Array) -> tuple[Array, Array]:
    """The component that the first column chooses, and uniforms in which that column is new."""
    ends = np.cumulative_sum(shares, include_initial=True)
    picks = np.searchsorted(ends[1:-1], uniforms[:, 0])
    first = np.clip((uniforms[:, 0] - ends[picks]) / shares[picks], 2.0**-40, 1 - 2.0**-40)
    return picks, np.column_stack([first, uniforms[:, 1:]])


def log_ratio(log_target: Array, log_proposal: Array) -> Array:
    """The log weights. A point that has no density under either gets no weight."""
    with np.errstate(invalid="ignore"):
        log_weights = log_target - log_proposal
    return np.where(np.isnan(log_weights), -np.inf, log_weights)


def single(target: RegressionTarget) -> SequentialMixture:
    """One component, from expectation propagation."""
    return SequentialMixture((sequential.fit(target, sequential.propagate(target)),), np.ones(1))


def fit(target: RegressionTarget) -> SequentialMixture:
    """A log-concave posterior has one mode, and gets one component."""
    priors = target.priors
    if not isinstance(priors, TabulatedPriors) or priors.log_concave:
        return single(target)
    sites, rng = sequential.propagate(target), np.random.default_rng(0)
    known = local_modes.search(target, priors, sites)
    v, t, masses = _probes(target, known, rng)
    at_probes = target.log_density(v, t)
    pilot = rng.random((_PILOT_POINTS, sites.mean.size + 1))

    proposals = [sequential.fit(target, sites)]
    log_densities: list[Array] = []
    if _collinear(target.design):
        proposals.append(sequential.fit(target, _flat(sites, priors)))
    tried: list[int] = []
    while True:
        log_densities += [sequential.log_proposal(x, v, t) for x in proposals[len(log_densities) :]]
        served = np.bincount(np.argmax(log_densities, axis=0), masses, len(proposals))
        shares = served + _DEFENSIVE_SHARE / len(proposals)
        found = SequentialMixture(tuple(proposals), shares / shares.sum(), masses)
        log_weights = log_ratio(at_probes, logsumexp(log_densities, 0, found.shares[:, None]))
        points, log_density = found.transport(pilot)
        log_total = logsumexp(log_ratio(target.log_density(points.v, points.t), log_density))
        log_weights -= log_total - np.log(len(pilot))
        neglected = (masses * (log_weights > _NEGLECT)).reshape(-1, _PROBES).sum(1)
        neglected[tried] = 0
        if neglected.sum() >= _TOLERATED and len(proposals) < _MOST_PROPOSALS - 1:
            tried.append(int(neglected.argmax()))
        elif tried and 0 not in tried:
            # Between modes lie ridges that the prior's tails hold up. Propagated sites cut them
            # off and a mode's own do not, so the heaviest mode gets its own too.
            tried.append(0)
        else:
            return found._replace(probe_log_weights=log_weights, modes=known)
        proposals.append(sequential.fit(target, known.sites(tried[-1])))


def _collinear(design: Array) -> bool:
    lengths = np.linalg.norm(design, axis=0)
    spectrum = np.linalg.svdvals(design[:, lengths > 0] / lengths[lengths > 0])
    return bool(spectrum.size > 1 and spectrum[0] > _COLLINEAR * spectrum[-1])


def _flat(sites: Sites, priors: TabulatedPriors) -> Sites:
    """Sites that leave the coefficients still to come to the data alone.

    Along a ridge of collinear columns the posterior has the prior's heavy tails. Any Gaussian site
    cuts them off, and the rare huge weights that follow make a standard error too small. These
    sites do not, so their component bounds the weights (Hesterberg 1995).
    """
    precision = np.full(sites.mean.size, (_FLAT * (priors.width + np.abs(sites.mean).max())) ** -2)
    return Sites(precision, 0 * precision, sites.mean, sites.var)


def _probes(
    target: RegressionTarget, known: local_modes.Modes, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """v, t and mass: draws from each mode's Gaussian, which share its mass by their weights."""
    z = rng.standard_normal((len(known.mean), _PROBES, known.mean.shape[1]))
    v, t = known.mean[:, None] + z @ known.colour.mT, np.tile(known.t[:, None], _PROBES)
    with np.errstate(invalid="ignore"):  # all of a mode's probes can lie outside the support
        within = softmax(target.log_density(v, t) + np.square(z).sum(2) / 2, axis=1)
    return np.concatenate(v), t.ravel(), np.nan_to_num(known.shares[:, None] * within).ravel()

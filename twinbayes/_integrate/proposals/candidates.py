"""Flows that are fitted to rough draws in closed form, for the adaptation to choose among."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from twinbayes._integrate.proposals.architecture import deepen
from twinbayes._integrate.proposals.autoregression import autoregression
from twinbayes._integrate.proposals.coordinates import Coordinates
from twinbayes._integrate.proposals.fit import (
    gaussian_flow,
    independent_flow,
    placement,
    root_covariance,
    usual_stretch,
)
from twinbayes._integrate.proposals.flow import Flow
from twinbayes._integrate.proposals.layers import NO_LABELS
from twinbayes._integrate.proposals.links import Logit, Sinh
from twinbayes._integrate.proposals.logspline import Logspline
from twinbayes._integrate.proposals.scaling import scaling
from twinbayes._integrate.proposals.sparse_basis import sparse_basis
from twinbayes._integrate.proposals.states import States
from twinbayes._integrate.target import Points, Target
from twinbayes._numerics import sobol

LAG = 4  # rough draws that are worth one independent draw
EASY_SIZE = 128  # coordinates, up to which every kind of flow is quick to fit
_FEWEST_DISTINCT = 200  # draws, for the 35 coefficients of a spline and its 65 grid points
_SMOOTHED = 2048  # draws
_MOST_STRAIGHTENED = 24  # coordinates
_KERNEL_EVERY, _KERNEL_WIDTH = 16, 1.3


class Candidate(NamedTuple):
    """A fit in some coordinates. A Gaussian or Gaussian copula is ``trainable``."""

    fit: Flow
    coordinates: Coordinates
    trainable: bool = True

    @property
    def flow(self) -> Flow:
        return self.coordinates.place(self.fit)

    def deepened(self) -> Flow:
        """The same flow, with layers that training can bend."""
        return self.coordinates.place(deepen(self.fit, self.coordinates.draws))


def smoothed(
    space: Target, draws: Points, states: States, effective: float, rng: np.random.Generator
) -> Candidate:
    """A Gaussian copula fitted to a kernel smoothing of the draws (Liu and West 2001).

    It needs no gradient, and mends the ties and gaps of draws that are worth only ``effective``
    ones. A few are all kernel, so that no tail is thinner than a normal's. Any funnel or ridge
    among a few coordinates is straightened first, or the kernel would blur it.
    """
    size, n = draws.x.shape
    if not size:
        return Candidate(Flow(states, (), 1.0), Coordinates(draws), trainable=False)
    coordinates = Coordinates(draws).within(*scaling(space, draws.x, effective))
    if 1 < size <= _MOST_STRAIGHTENED and effective > 8 * size and not len(draws.states):
        standard = coordinates.within(placement(coordinates.draws.x, NO_LABELS))
        distinct = standard.draws.x[:, :: max(1, int(n / effective / 4))]
        if layers := autoregression(distinct):
            coordinates = standard.within(*layers)
    draws = coordinates.draws.take(np.arange(max(_SMOOTHED, 4 * size, n)) % n)
    labels = states.labels(draws.states)
    place = placement(draws.x, labels)
    x = place.inverse(draws.x, labels)[0]
    kernel, width = root_covariance(x) @ rng.standard_normal(x.shape), effective**-0.2
    x = np.sqrt(1 - width**2) * x + width * kernel
    x[:, ::_KERNEL_EVERY] = _KERNEL_WIDTH * kernel[:, ::_KERNEL_EVERY]
    draws = draws._replace(x=place.forward(x, labels)[0])
    flow = gaussian_flow(draws, states, scores=False, warped=True)
    # Training cannot undo what the straightening has overfitted.
    return Candidate(flow, coordinates._replace(draws=draws), trainable=not coordinates.layers)


def simple(target: Target, draws: Points, states: States) -> Iterator[Candidate]:
    """Gaussians and Gaussian copulas. The first is exact for a Gaussian posterior."""
    given, (size, n) = Coordinates(draws), draws.x.shape
    if n <= 2 * size:
        yield Candidate(independent_flow(draws, states), given)
        return
    yield from (_elliptical(given, states, warped=warped) for warped in (False, True))
    yield Candidate(gaussian_flow(draws, states, scores=False, warped=True), given)
    if len(target.logit_rows):
        yield _elliptical(_declared(target, draws), states, warped=False)


def structured(
    target: Target, draws: Points, states: States, *, rotate: bool = True
) -> Iterator[Candidate]:
    """Triangular maps, the quicker ones first. Only to ``rotate`` takes any evaluations."""
    draws = draws.take(np.flatnonzero(np.isfinite(draws.gradient).all(axis=0)))
    fewest = max(_FEWEST_DISTINCT, 4 * target.size)
    if target.ranges or min(len(np.unique(row)) for row in draws.x) < fewest:
        return
    bases = [_declared(target, draws)]
    if rotate and 1 < target.size <= EASY_SIZE and (basis := sparse_basis(target, bases[0])):
        bases.insert(0, bases[0].within(basis))
        yield _elliptical(bases[0], states, warped=True)
    if scaled := scaling(target, draws.x, draws.x.shape[1] / LAG):
        bases.insert(0, Coordinates(draws).within(*scaled))
        yield _elliptical(bases[0], states, warped=True)
    straightened = []
    for coordinates in bases:
        standard = coordinates.within(placement(coordinates.draws.x, NO_LABELS))
        if layers := autoregression(standard.draws.x):
            straightened.append(standard.within(*layers))
            yield from (_elliptical(straightened[-1], states, warped=w) for w in (False, True))
    unbounded = [Coordinates(draws)] if len(target.logit_rows) else []
    for coordinates in (*bases, *unbounded, *straightened) if target.size <= EASY_SIZE else ():
        light = coordinates.within(Sinh.for_heavy_tails(coordinates.draws.x))
        spline = Logspline.fit(light.draws.x, light.draws.log_density, light.draws.gradient)
        yield Candidate(Flow(states, (spline,), usual_stretch(target.size)), light, False)


def ranked(
    target: Target,
    fits: Iterable[Candidate],
    draws: Points,
    probes: float,
    rng: np.random.Generator,
) -> list[Candidate]:
    """The closest first, by the spread of log(p/f) over the draws and a few ``probes`` of its own.

    A probe's part is bounded, as at worst it is wasted. A draw's grows on, slowly, so that poor
    fits can be told apart. No more are fitted once one is exact.
    """
    draws, scored = draws.take(slice(None, None, max(1, draws.x.shape[1] // 512))), []
    count = 2 ** int(np.log2(np.clip(probes, 8, 256)))
    for fit in fits:
        flow = fit.flow
        log_ratios = draws.log_density - flow.at(draws.x, draws.states).log_fit
        centre = np.median(log_ratios)
        # A wild fit, as to a stuck chain, gives ratios so large that rounding makes them agree.
        gaps = np.fmin(np.abs(log_ratios - centre) + np.spacing(np.abs(log_ratios)), 1e6)
        own = flow.transport(sobol.stream(flow.states.n_uniforms + len(draws.x), rng)(count).T)
        light = target.log_density(target.join(own.x, own.states)) - own.log_fit - centre
        misfit = (
            np.log1p((gaps / 2) ** 2).mean() + np.nan_to_num(np.tanh(light / 2) ** 2, nan=1).mean()
        )
        scored.append((misfit, fit))
        if misfit < 1e-12:
            break
    return [fit for _, fit in sorted(scored, key=lambda x: x[0])]


def _declared(target: Target, draws: Points) -> Coordinates:
    """The coordinates in which bounded variables are themselves, and not their logits."""
    if not len(target.logit_rows):
        return Coordinates(draws)
    return Coordinates(draws).within(Logit.around(draws.x, target.logit_rows))


def _elliptical(coordinates: Coordinates, states: States, *, warped: bool) -> Candidate:
    fit = gaussian_flow(coordinates.draws, states, scores=True, warped=warped)
    return Candidate(fit, coordinates)

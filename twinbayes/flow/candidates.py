"""Proposals that are fitted to the draws in closed form, for training to choose among."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from twinbayes.flow.architecture import deepen
from twinbayes.flow.autoregression import autoregression
from twinbayes.flow.coordinates import Coordinates
from twinbayes.flow.fit import first_proposal, independent_proposal, placement, usual_stretch
from twinbayes.flow.links import Logit, Sinh
from twinbayes.flow.logspline import Logspline
from twinbayes.flow.proposal import Proposal
from twinbayes.flow.sparse_basis import sparse_basis
from twinbayes.flow.states import States
from twinbayes.flow.target import Points, Target

_FEWEST_DISTINCT = 200  # draws, for the 35 coefficients of a spline and its 65 grid points


class Candidate(NamedTuple):
    """A fit in some coordinates. A Gaussian or Gaussian copula is ``trainable``."""

    fit: Proposal
    coordinates: Coordinates
    trainable: bool = True

    @property
    def proposal(self) -> Proposal:
        return self.coordinates.place(self.fit)

    def deepened(self) -> Proposal:
        """The same proposal, with layers that training can bend."""
        return self.coordinates.place(deepen(self.fit, self.coordinates.draws))


def gaussian(draws: Points, states: States) -> Candidate:
    """The quickest, and exact for a Gaussian posterior if the draws are enough."""
    size, n = draws.x.shape
    if n <= 2 * size:
        return Candidate(independent_proposal(draws, states), Coordinates(draws))
    return _elliptical(Coordinates(draws), states, warped=False)


def simple(target: Target, draws: Points, states: States) -> Iterator[Candidate]:
    """Gaussian copulas, and fits that do without the gradients. They take milliseconds."""
    given = Coordinates(draws)
    yield _elliptical(given, states, warped=True)
    for warped in (False, True):
        yield Candidate(first_proposal(draws, states, scores=False, warped=warped), given)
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
    if rotate and target.size > 1 and (basis := sparse_basis(target, bases[0])):
        bases.insert(0, bases[0].within(basis))
        yield _elliptical(bases[0], states, warped=True)
    straightened = []
    for coordinates in bases:
        standard = coordinates.within(placement(coordinates.draws.x, np.ones((1, 1))))
        if layers := autoregression(standard.draws.x):
            straightened.append(standard.within(*layers))
            yield from (_elliptical(straightened[-1], states, warped=w) for w in (False, True))
    unbounded = [Coordinates(draws)] if len(target.logit_rows) else []
    for coordinates in (*bases, *unbounded, *straightened):
        light = coordinates.within(Sinh.for_heavy_tails(coordinates.draws.x))
        spline = Logspline.fit(light.draws.x, light.draws.gradient)
        yield Candidate(Proposal(states, (spline,), usual_stretch(target.size)), light, False)


def _declared(target: Target, draws: Points) -> Coordinates:
    """The coordinates in which bounded variables are themselves, and not their logits."""
    if not len(target.logit_rows):
        return Coordinates(draws)
    return Coordinates(draws).within(Logit.around(draws.x, target.logit_rows))


def _elliptical(coordinates: Coordinates, states: States, *, warped: bool) -> Candidate:
    fit = first_proposal(coordinates.draws, states, scores=True, warped=warped)
    return Candidate(fit, coordinates)

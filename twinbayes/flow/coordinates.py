"""A change of coordinates in which the posterior may be simpler."""

from typing import NamedTuple

import numpy as np

from twinbayes.flow.layers import Layer
from twinbayes.flow.proposal import Proposal
from twinbayes.flow.target import Points, Target
from twinbayes.values import Array

_NO_LABELS = np.ones((1, 1))


class Coordinates(NamedTuple):
    """The draws in new coordinates, and the fixed layers that lead from those to the target's."""

    draws: Points
    layers: tuple[Layer, ...] = ()

    def within(self, *layers: Layer) -> "Coordinates":
        """The coordinates that these further layers lead from."""
        return Coordinates(pull_back(layers, self.draws), (*layers, *self.layers))

    def place(self, proposal: Proposal) -> Proposal:
        """A proposal that was fitted in these coordinates, as one for the target."""
        return proposal._replace(layers=(*proposal.layers, *self.layers))

    def gradient(self, target: Target, x: Array, states: Array) -> Array:
        """That of the target's log density in these coordinates."""
        for layer in self.layers:
            x, _ = layer.forward(x, _NO_LABELS)
        return pull_back(self.layers, target.at(x, states)).gradient


def pull_back(layers: tuple[Layer, ...], points: Points, labels: Array = _NO_LABELS) -> Points:
    """Points with their log density and gradient, as they are on the way into ``layers``."""
    y, states, log_density, gradient = points
    for layer in reversed(layers):
        y, log_det = layer.inverse(y, labels)
        trace = layer.trace(y, labels, np.zeros_like(y))
        log_density, gradient = log_density + log_det, trace.pullback(gradient - trace.score)[0]
    return Points(y, states, log_density, gradient)

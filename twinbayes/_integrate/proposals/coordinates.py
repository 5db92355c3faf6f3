"""A change of coordinates in which the posterior may be simpler."""

from typing import NamedTuple

from twinbayes._integrate.proposals.fit import pull_back
from twinbayes._integrate.proposals.flow import Flow
from twinbayes._integrate.proposals.layers import NO_LABELS, Layer
from twinbayes._integrate.target import Points, Target
from twinbayes.values import Array


class Coordinates(NamedTuple):
    """The draws in new coordinates, and the fixed layers that lead from those to the target's."""

    draws: Points
    layers: tuple[Layer, ...] = ()

    def within(self, *layers: Layer) -> "Coordinates":
        """The coordinates that these further layers lead from."""
        return Coordinates(pull_back(layers, self.draws), (*layers, *self.layers))

    def place(self, flow: Flow) -> Flow:
        """A flow that was fitted in these coordinates, as one for the target."""
        return flow._replace(layers=(*flow.layers, *self.layers))

    def gradient(self, target: Target, x: Array, states: Array) -> Array:
        """That of the target's log density in these coordinates."""
        for layer in self.layers:
            x, _ = layer.forward(x, NO_LABELS)
        return pull_back(self.layers, target.at(x, states)).gradient

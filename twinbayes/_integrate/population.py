"""Refit flows to weighted points (population Monte Carlo; Cappé and others 2008).

Weighted points know the tails, and the modes' masses, better than rough draws do. This needs no
gradient, and serves for a few coordinates.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.special import logsumexp, softmax

from twinbayes._integrate.proposals import candidates
from twinbayes._integrate.proposals.flow import Flow
from twinbayes._integrate.proposals.mixture import FlowMixture
from twinbayes._integrate.proposals.states import States
from twinbayes._integrate.target import Points, Target
from twinbayes._integrate.trial import Trial
from twinbayes._numerics.weights import effective_size, resample, tempered, truncated
from twinbayes.values import Array

_RESAMPLED = 2048


class Population:
    """The outer points of all the trials so far. Each trial's weights sum to what it is worth."""

    def __init__(self, space: Target, rng: np.random.Generator) -> None:
        self._space, self._rng = space, rng
        self._points, self._log_weights = np.empty((0, space.size)), np.empty(0)

    def add(self, trial: Trial) -> None:
        """Take in a trial's points."""
        if trial.log_integral > -np.inf:
            capped = truncated(trial.batch.log_weights)
            worth = capped - logsumexp(capped) + np.log(effective_size(capped))
            self._points = np.vstack([self._points, trial.outer])
            self._log_weights = np.append(self._log_weights, worth)

    def refitted(self, mixture: FlowMixture, rough: Sequence[Array] = ()) -> FlowMixture:
        """One step of weighted EM. Each flow is fitted to any ``rough`` draws of its own too."""
        flows = list(mixture.flows)
        for k, share in enumerate(mixture.responsibilities(self._points)):
            own = np.where(share > 0.01, self._log_weights + np.log(share), -np.inf)
            flows[k] = self._fitted(own, *rough[k : k + 1]) or flows[k]
        return replace(mixture, flows=tuple(flows))

    def split(self, mixture: FlowMixture, count: int) -> FlowMixture | None:
        """With that many more flows, to follow a curved ridge or modes that no valley parts."""
        if not self._log_weights.size or effective_size(self._log_weights) < 32 * count:
            return None
        x = self._points[:, self._space.continuous]
        drawn = x[resample(softmax(self._log_weights), _RESAMPLED, self._rng)]
        centre, spread = drawn.mean(axis=0), drawn.std(axis=0)
        centres = kmeans2((drawn - centre) / spread, count, minit="++", rng=self._rng)[0]
        distances = [(((x - centre) / spread - each) ** 2).sum(axis=1) for each in centres]
        parts = np.where(np.argmin(distances, 0) == np.c_[:count], self._log_weights, -np.inf)
        added = [flow for part in parts if (flow := self._fitted(part))]
        masses = np.append(mixture.masses, np.full(len(added), 2 / count))
        return replace(mixture, flows=(*mixture.flows, *added), masses=masses / masses.sum())

    def _fitted(self, log_weights: Array, rough: Array | None = None) -> Flow | None:
        """None if there are too few points. The rough draws count for no more than the points."""
        space, points, least = self._space, self._points, 20 + 8 * self._space.dimension
        if np.isfinite(log_weights).sum() < 2 * least:
            return None
        weights = tempered(log_weights, least)
        effective = 1 / (weights @ weights)
        if rough is not None:
            worth = min(len(rough) / candidates.LAG, effective)
            weights = np.append(effective * weights, np.full(len(rough), worth / len(rough)))
            points, effective = np.vstack([points, rough]), effective + worth
        x, states = space.split(points[resample(weights, _RESAMPLED, self._rng)])
        draws = Points(x, states, np.zeros(x.shape[1]), np.zeros(x.shape))
        fitted_states = States.fit(states, space.state_counts)
        return candidates.smoothed(space, draws, fitted_states, effective, self._rng).flow

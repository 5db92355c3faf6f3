"""The outer proposal with its defensive components (Hesterberg 1995), which bound the weights.

A flow's tails are guessed from its bulk, and a flow with heavier tails goes far out in only a
coordinate or two at a time. The log scales of a hierarchical model go far out together, along
ridges, and fall off only exponentially. A multivariate Student-t dominates that in any direction.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtri, gammaln, logsumexp, ndtri

from twinbayes._numerics import sobol
from twinbayes.flow.fit import root_covariance
from twinbayes.flow.mixture import Mixture
from twinbayes.values import Array

_DEGREES = 4.0
_SHARE = 3 / 16  # of the points. A Student-t is no bad fit, so it costs far less than that.
_MOMENT_POINTS = 1024


class Defended(NamedTuple):
    """A mixture of flows, and beside each a Student-t with about its mean and covariance."""

    flows: Mixture
    centres: Array
    roots: Array
    shares: Array

    @classmethod
    def of(cls, mixture: Mixture, size: int) -> "Defended":
        """For a mixture on ``size`` coordinates."""
        uniforms = sobol.stream(1 + size, np.random.default_rng(0))(
            max(_MOMENT_POINTS, 2 ** int(np.log2(8 * size)))
        )
        centres, roots = [], []
        for component in mixture.components:
            points = np.nan_to_num(Mixture((component,), np.ones(1)).transport(uniforms))
            points = np.clip(points, *np.quantile(points, [0.025, 0.975], axis=0))
            centres.append(points.mean(axis=0))
            roots.append(root_covariance(points.T))
        return cls(mixture.defended(), np.array(centres), np.array(roots), mixture.shares)

    def transport(self, uniforms: Array) -> Array:
        """As ``Mixture.transport``. What is left of the first column gives a Student-t's scale."""
        ends = np.cumulative_sum(np.append(_SHARE * self.shares, 1 - _SHARE), include_initial=True)
        picks = np.searchsorted(ends[1:-1], uniforms[:, 0])
        left = np.clip((uniforms[:, 0] - ends[picks]) / np.diff(ends)[picks], 1e-12, 1 - 1e-12)
        points = np.empty((len(uniforms), 2, self.centres.shape[1]))
        for k in np.unique(picks):
            chosen = picks == k
            if k == len(self.shares):
                own = np.column_stack([left[chosen], uniforms[chosen, 1:]])
                points[chosen] = self.flows.transport(own).reshape(len(own), 2, -1)
                continue
            scales = np.sqrt(_DEGREES / chdtri(_DEGREES, left[chosen]))
            offsets = scales[:, None] * ndtri(uniforms[chosen, 1:]) @ self.roots[k].T
            points[chosen] = self.centres[k] + np.stack([offsets, -offsets], axis=1)
        return points.reshape(2 * len(uniforms), -1)

    def log_density(self, points: Array) -> Array:
        """The normalised log density at each row."""
        size, terms = points.shape[1], [np.log1p(-_SHARE) + self.flows.log_density(points)]
        power = (_DEGREES + size) / 2
        constant = gammaln(power) - gammaln(_DEGREES / 2) - size * np.log(_DEGREES * np.pi) / 2
        for centre, root, share in zip(self.centres, self.roots, self.shares, strict=True):
            white = solve_triangular(root, (points - centre).T, lower=True, check_finite=False)
            log_volume = np.log(np.abs(np.diag(root))).sum()
            falloff = power * np.log1p((white**2).sum(axis=0) / _DEGREES)
            terms.append(np.log(_SHARE * share) + constant - log_volume - falloff)
        return logsumexp(terms, axis=0)

"""Straighten the funnels of a hierarchy, by dividing each effect by a function of the scales.

Centred effects widen with their scale, and others narrow with it where the data decide them. In
between, some power of the scale leaves them nearly independent of it (Papaspiliopoulos, Roberts and
Sköld 2007; Gorinova, Moore and Hoffman 2020). The powers are fitted along with a normal
distribution, by maximum likelihood, so effects that are tightly correlated stay so.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from twinbayes._integrate.proposals.architecture import scale_setters_first
from twinbayes._integrate.proposals.layers import NO_LABELS, Coupling, Layer, Placement
from twinbayes._integrate.target import Target
from twinbayes.values import Array

FEW = 3  # coordinates; a longer variable is taken for effects
_MOST_SCALES, _MOST_EFFECTS = 8, 256
_STEPS = 60  # of L-BFGS


def scaling(space: Target, x: Array, effective: float) -> list[Layer]:
    """Layers that lead to the draws ``x``, if these are worth enough to show a gain from them."""
    short = [i for each in space.variables.values() if each.size <= FEW for i in each]
    if space.ranges or not 0 < len(x) - len(short) <= min(_MOST_EFFECTS, x.shape[1] / 4):
        return []
    declared = np.intersect1d(short, space.bounded)[:_MOST_SCALES]
    shown = next(i for i in scale_setters_first(x) if i in short or not short)
    scales = np.union1d(declared, shown).astype(int)
    moved = np.setdiff1d(np.arange(len(x)), scales)
    # An effect is scaled about its own 0.
    centres = x.mean(axis=1) * np.isin(np.arange(len(x)), scales)
    units = Placement(np.r_[centres, np.log(x.std(axis=1))][:, None])
    x, layer = units.inverse(x, NO_LABELS)[0], Coupling.identity(len(x), scales, moved, (0.0,))
    features = layer.regressors(x)
    features -= features.mean(axis=1, keepdims=True)

    def loss(powers: Array) -> tuple[float, Array]:
        """Minus the log likelihood of a draw, with a standard normal prior on the powers."""
        w = x.copy()
        w[moved] *= np.exp(-powers.reshape(len(moved), -1) @ features)
        centred = w - w.mean(axis=1, keepdims=True)
        covariance = centred @ centred.T / x.shape[1] + 1e-12 * np.eye(len(x))
        if not np.isfinite(covariance).all():
            return np.inf, powers
        gradient = -(w * (np.linalg.inv(covariance) @ centred))[moved] @ features.T / x.shape[1]
        value = np.linalg.slogdet(covariance).logabsdet + powers @ powers / effective
        return value / 2, gradient.ravel() + powers / effective

    start = np.zeros(len(moved) * len(features))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS})
    if not loss(start)[0] - best.fun > len(start) / effective:  # Akaike's criterion
        return []
    weights = np.r_[start, best.x].reshape(layer.weights.shape)
    return [replace(layer, weights=weights, pace=0.0), units]

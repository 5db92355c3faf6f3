"""A linear regression whose likelihood approximates a logistic one where the posterior lies.

Expectation propagation (Minka 2001) gives each row a Gaussian factor in its linear predictor. It
matches means and variances, so unlike Laplace's method it also serves separated data, whose
likelihood has no maximum. Only proposals are built from it: a poor fit adds no bias.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from twinbayes.analytic.rows import Intercept, triangle
from twinbayes.values import Array

type PriorSites = Callable[[Array, Array], tuple[Array, Array]]
"""From a design and response, to the precision and shift of a Gaussian in each prior's place."""

_NODES, _WEIGHTS = special.roots_hermitenorm(16)
_WIDEST = 3.0  # the largest sd of a linear predictor that those nodes can follow
_PROBIT_SCALE = 1.7  # Φ(η/1.7) is within 0.01 of the logistic function (Haley 1952)
_ROUNDS, _SWEEPS, _DAMPING, _SETTLED = 3, 25, 0.7, 0.01


class PseudoData(NamedTuple):
    """exp(−‖design w − response‖²/2), and intercept | w ~ Normal(offset − slope · w, sd).

    An sd of 0 stands for no intercept.
    """

    design: Array
    response: Array
    offset: float
    slope: Array
    sd: float


def tempered(factor: Array, intercept: Intercept, power: float, stretch: float) -> PseudoData:
    """The fitted likelihood of (b, w)/``stretch`` to a ``power``, times the prior of b."""
    table = np.sqrt(power) * np.column_stack([factor[:, :-1] / stretch, factor[:, -1]])
    if intercept is None:
        return PseudoData(table[:-1, :-1], table[:-1, -1], 0.0, np.zeros(len(table) - 1), 0.0)
    root = triangle(table, _intercept_row(intercept, table.shape[1]))
    first = root[0] / root[0, 0]
    return PseudoData(root[1:-1, 1:-1], root[1:-1, -1], first[-1], first[1:-1], 1 / root[0, 0])


def fit(signed: Array, intercept: Intercept, prior_sites: PriorSites) -> Array:
    """The triangular factor of the pseudo-data [design, response], the intercept's column first.

    ``signed`` has each row of the design, with that column, times +1 for a success and −1 if not.
    """
    # At first, the second-order expansion of each row's log likelihood about 0.
    precision, shift = np.full(len(signed), 0.25), np.full(len(signed), 0.5)
    first, factor = int(intercept is not None), _factor(signed, precision, shift)
    for _ in range(_ROUNDS):
        of_w, pull = prior_sites(*tempered(factor, intercept, 1, 1)[:2])
        root = np.sqrt(np.maximum(of_w, 1e-300))
        prior = np.column_stack([np.zeros((root.size, first)), np.diag(root), pull / root])
        prior = np.vstack([prior, _intercept_row(intercept, len(factor))])
        for _ in range(_SWEEPS):
            joint = triangle(factor, prior)
            spread = signed @ linalg.solve_triangular(joint[:-1, :-1], np.eye(len(joint) - 1))
            mean, var = spread @ joint[:-1, -1], np.maximum(np.square(spread).sum(1), 1e-12)
            cavity = np.maximum(1 / var - precision, 1e-3 / var)
            centre = mean + (precision * mean - shift) / cavity
            true_mean, true_var = _tilted_moments(centre, cavity**-0.5)
            wanted = np.clip(1 / true_var - cavity, 1e-8 * cavity, 0.25)
            shift += _DAMPING * (true_mean * (cavity + wanted) - centre * cavity - shift)
            precision += _DAMPING * (wanted - precision)
            factor = _factor(signed, precision, shift)
            moved = triangle(factor, prior)
            after = linalg.solve_triangular(moved[:-1, :-1], moved[:-1, -1])
            if np.linalg.norm(joint[:-1, :-1] @ after - joint[:-1, -1]) < _SETTLED:
                break
    return factor


def _factor(signed: Array, precision: Array, shift: Array) -> Array:
    root = np.sqrt(precision)
    return triangle(np.column_stack([signed * root[:, None], shift / root]))


def _intercept_row(intercept: Intercept, width: int) -> Array:
    row = np.zeros(width)
    if isinstance(intercept, tuple):
        row[0], row[-1] = 1 / intercept[1], intercept[0] / intercept[1]
    return row


def _tilted_moments(centre: Array, sd: Array) -> tuple[Array, Array]:
    """Of a normal times the logistic function; of a wide normal, times the probit function."""
    offsets = sd[:, None] * _NODES
    weights = special.softmax(special.log_expit(centre[:, None] + offsets) + np.log(_WEIGHTS), 1)
    moved = (weights * offsets).sum(1)
    var = (weights * offsets**2).sum(1) - moved**2

    total = np.hypot(sd, _PROBIT_SCALE)
    hazard = np.sqrt(2 / np.pi) / special.erfcx(-centre / total / np.sqrt(2))
    lost = np.clip(hazard * (centre / total + hazard), 0, 1) * (sd / total) ** 2
    wide = sd > _WIDEST
    return centre + np.where(wide, sd**2 / total * hazard, moved), np.where(
        wide, sd**2 * (1 - lost), var
    )

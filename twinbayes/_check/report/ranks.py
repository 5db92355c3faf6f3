"""How far each chain's ranks are from uniform, and how far chance alone would take them.

This is the ECDF difference plot of Säilynoja, Bürkner and Vehtari (2022). Their band is simulated,
which is too coarse for a level of 0.001, and assumes independent draws. This one is a normal
approximation with Bonferroni's correction, widened for the autocorrelation within each chain.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from twinbayes._verdict import chains
from twinbayes.values import Array

_STEPS = 20  # the curves are drawn at every 5% of the ranks


class RankCurves(NamedTuple):
    """At each of the ``shares`` of all draws: each chain's excess below it, and the band's edge."""

    shares: Array
    excess: Array
    band: Array


def rank_curves(draws: Array, level: float) -> RankCurves:
    """For (chain, draw) without ties. Chains that agree leave the band with a chance ``level``."""
    count, length = draws.shape
    below = draws[..., None] <= np.quantile(draws, np.arange(1, _STEPS) / _STEPS)
    shares = below.mean(axis=(0, 1))
    # Each chain is measured alone, or chains that disagree would widen their own band.
    inflation = np.mean([length / chains.ess(chain[None], length) for chain in below], axis=0)
    variance = shares * (1 - shares) * (1 - 1 / count) * inflation.max() / length
    critical = stats.norm.isf(level / (2 * count * (_STEPS - 1)))
    return RankCurves(
        np.r_[0, shares, 1],
        np.pad(below.mean(axis=1) - shares, ((0, 0), (1, 1))),
        np.pad(critical * np.sqrt(variance), 1),
    )

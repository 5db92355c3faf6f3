"""Rank-normalised R-hat and effective sample size (Vehtari and others 2021).

Series have shape (chain, draw, ...), and may be constant, tiny or not finite.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import special, stats

from twinbayes._numerics import chains as split
from twinbayes._verdict import scores
from twinbayes._verdict.scores import LEAST_ESS
from twinbayes.values import Array
from twinbayes.values.draws import arrays

MOST_R_HAT = 1.01  # Vehtari and others'
SEPARATED_R_HAT = 1.1  # Gelman and Rubin's older limit, which no healthy series reaches by chance
_BLOCK = 2**18  # numbers worked on at once, to stay in the cache
_ESS_CHANCE = 1e-3  # that the lowest of a variable's equal ESSs is taken for a slow one


@dataclass(frozen=True)
class Diagnostics:
    """The chains' health, at the worst element. It needs no reference.

    Attributes
    ----------
    ess_at, r_hat_at
        The elements with the smallest ESS and the largest R-hat.
    ess_by_chance, r_hat_by_chance
        Whether the limit is crossed only as far as the worst of so many healthy elements would.
    resampled
        Whether draws recur as they do after resampling, which the ESS then allows for.
    """

    chains: int
    draws: int
    ess: float
    r_hat: float
    divergences: int
    ess_at: str = ""
    r_hat_at: str = ""
    ess_by_chance: bool = False
    r_hat_by_chance: bool = False
    resampled: bool = False

    @property
    def mixed(self) -> bool:
        """Whether the chains are long enough, and agree well enough, for a pass."""
        return not self._shortfalls

    @property
    def complaints(self) -> list[str]:
        """What the usual diagnostics object to; empty for healthy chains."""
        return [self.divergent] * bool(self.divergences) + self._shortfalls

    @property
    def divergent(self) -> str:
        """The count of divergences, in words."""
        return f"{self.divergences:,} divergent transition{'s' * (self.divergences != 1)}"

    @property
    def advice(self) -> str:
        """What to try about the complaints, as a clause."""
        if self.divergences:
            return "raise the sampler's target_accept, or reparametrise the model"
        if self.resampled:
            return "many draws are copies of one another, so resample from more points, or use NUTS"
        return "take more draws, or reparametrise the model"

    @property
    def _shortfalls(self) -> list[str]:
        r_hat = f"an R-hat of {self.r_hat:.4g} (over {MOST_R_HAT})"
        r_hat = "an R-hat without bound" if self.r_hat > 1e6 else r_hat  # of constant chains
        ess = f"an effective sample size of {self.ess:.0f} (under {LEAST_ESS})"
        found = [
            (r_hat, self.r_hat_at, self.r_hat <= MOST_R_HAT or self.r_hat_by_chance),
            (ess, self.ess_at, self.ess >= LEAST_ESS or self.ess_by_chance),
        ]
        return [text + f" in {at}" * bool(at) for text, at, meets in found if not meets]


def count_divergences(tree: xr.DataTree) -> int:
    """0 for a sampler that has no such notion."""
    return int(np.sum(arrays(tree, "sample_stats").get("diverging", 0)))


def ess(series: Array, if_constant: Array | float, method: str = "mean") -> Array:
    """Effective sample size of each series: of its ``"mean"``, or its ``"bulk"`` by ranks."""

    def size(x: Array) -> Array:
        return split.effective_size(_normal_scores(x) if method == "bulk" else x, antithetic=True)

    return _each(size, series, if_constant)


def r_hat(series: Array) -> Array:
    """The larger of the split R-hats of each series' ranks and of its folded ranks."""
    return _each(lambda x: np.maximum(*map(split.r_hat, _bulk_and_folded(x))), series, 1.0)


def r_hat_of_mean(series: Array) -> Array:
    """The plain split R-hat, which is enough for a bounded series."""
    return _each(split.r_hat, series, 1.0)


def r_hat_by_chance(series: Array, among: int) -> Array:
    """Whether each R-hat is no rarer as the worst of ``among`` than the limit is for one alone.

    In healthy chains the variance between the half-chains' means is a multiple of a χ², and the
    autocorrelation within them gives the multiple. So a large fit is held back by chance no more
    often than a fit of one parameter.
    """

    def within_chance(x: Array) -> Array:
        half = x.shape[-1] // 2
        parts = np.stack([x[..., :half], x[..., -half:]], axis=2)
        centred = (parts - parts.mean(axis=-1, keepdims=True)).reshape(*x.shape[:2], -1)
        count = 2 * x.shape[1]
        null = stats.chi2(count - 1, scale=count / (count - 1) / split.effective_size(centred))
        found, limit = (null.logsf(r**2 - 1 + 1 / half) for r in (split.r_hat(x), MOST_R_HAT))
        return found >= limit - np.log(among)

    return _each(lambda x: np.minimum(*map(within_chance, _bulk_and_folded(x))), series, 1) > 0


def ess_by_chance(sizes: Array) -> Array:
    """Whether each of one variable's ESSs is within estimation error of a healthy median."""
    typical = float(np.median(sizes))
    noise = np.sqrt(2 / scores.degrees_of_freedom(typical))  # of the time, which is 1 / ESS
    # Low estimates have a long tail; in simulated AR(1) chains, about that of a t with 10 degrees.
    reach = np.exp(noise * stats.t.isf(_ESS_CHANCE / sizes.size, 10))
    return (typical >= LEAST_ESS) & (sizes * reach >= typical)


def repeat_chance(rows: Array) -> float:
    """The chance that two of the rows (chain, draw, column) are copies, and not of one stay.

    Importance resampling scatters copies where no autocorrelation shows them; each adds to the
    variance of a mean as it does in Kish's effective size. A chain that stays put is left out, as
    its autocorrelation has counted that.
    """
    kinds = copies(rows.reshape(-1, rows.shape[-1]))
    stays = np.cumsum(np.diff(kinds.reshape(rows.shape[:2]), prepend=-1) != 0)
    alike, adjacent = (np.sum(np.bincount(x).astype(float) ** 2) for x in (kinds, stays))
    return float(alike - adjacent) / len(kinds) ** 2


def copies(rows: Array) -> Array:
    """A number for each row, which only its copies share."""
    flat = np.ascontiguousarray(rows)
    return np.unique(flat.view(f"V{flat.itemsize * flat.shape[1]}").ravel(), return_inverse=True)[1]


def _each(statistic: Callable[[Array], Array], series: Array, if_constant: Array | float) -> Array:
    """A statistic of arrays (quantity, chain, draw), at each series that varies."""
    columns = series.reshape(*series.shape[:2], -1)
    found = np.full(columns.shape[-1], np.nan)
    step = max(1, _BLOCK // (series.shape[0] * series.shape[1]))
    with np.errstate(all="ignore"):
        for start in range(0, found.size, step):
            block = np.moveaxis(columns[..., start : start + step], -1, 0).astype(float, order="C")
            span = np.ptp(block, axis=(1, 2))
            varies = np.flatnonzero((span > 0) & (span < np.inf))
            if varies.size:  # rescaled, so that no square underflows
                found[start + varies] = statistic(block[varies] / span[varies, None, None])
    shaped = found.reshape(series.shape[2:])
    return np.where(np.isnan(shaped), if_constant, shaped)


def _bulk_and_folded(x: Array) -> tuple[Array, Array]:
    distances = np.abs(x - np.median(x, axis=(1, 2), keepdims=True))
    return _normal_scores(x), _normal_scores(distances)


def _normal_scores(x: Array) -> Array:
    """Blom's scores of the ranks over all chains. SciPy's ranks, needed for ties, are slower."""
    flat = x.reshape(len(x), -1)
    count = flat.shape[1]
    table = special.ndtri((np.arange(2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))
    order = np.argsort(flat, axis=1)
    normal = np.empty(flat.shape)
    np.put_along_axis(normal, order, table[2::2], axis=1)
    tied = (np.diff(np.take_along_axis(flat, order, axis=1)) == 0).sum(axis=1) > 1
    if tied.any():  # folding alone ties the middle two
        normal[tied] = table[(2 * stats.rankdata(flat[tied], axis=1)).astype(int)]
    return normal.reshape(x.shape)

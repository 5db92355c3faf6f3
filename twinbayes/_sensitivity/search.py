"""Look for mass that a changed prior has put where the anchors have no points.

Even weights do not show that there is none. A prior in conflict with the data can make a mode that
moves with the setting, and a bound that moves can open a gap between the anchors' supports.
"""

import numpy as np

from twinbayes._integrate import Goal, modes
from twinbayes._integrate.budget import Budget
from twinbayes._integrate.trial import LOG_THIN
from twinbayes._numerics.log_density import LogDensity
from twinbayes._pymc import Density
from twinbayes._pymc.integral import plain_target
from twinbayes.values import Array

_MOST_FOUND = 32
_NEGLIGIBLE = 20.0  # nats below a typical draw, and one more for each coordinate


def uncovered(
    density: Density,
    draws: Array,
    log_ratio: LogDensity,
    rng: np.random.Generator,
    starts: Array | None,
) -> Array:
    """Flat points where the density matters, and the anchors' posteriors are far lower.

    ``draws`` are the anchors' points, resampled for this density, and ``log_ratio`` compares its
    posterior with theirs. Ascents cost the most, and are made only if there are ``starts``: from
    those, which follows a known mode that has moved, and from scattered points.
    """
    target = plain_target(density).target
    places = target.on_lattice(_moved(density, draws, rng))
    if starts is not None:
        count = Budget(target, Goal.integral()).share(1 / 64, 1) / modes.search_price(target)
        scattered = target.scattered(int(np.clip(count, 4, _MOST_FOUND)), rng)
        ends = modes.maximise(target, starts).joined(modes.search(target, scattered, rng))
        places = np.vstack([places, ends.points])
    places = places[log_ratio(places) > LOG_THIN]
    if not len(places):
        return places
    values = np.fmax(density.log_density(places), -np.inf)
    least = np.median(density.log_density(draws[:_MOST_FOUND])) - _NEGLIGIBLE - density.size
    highest = np.argsort(-values)[:_MOST_FOUND]
    return places[highest[(values[highest] > least) & (values[highest] < np.inf)]]


def _moved(density: Density, draws: Array, rng: np.random.Generator) -> Array:
    """The draws, each with one coordinate, one variable or everything moved.

    A quarter go to the prior's centre. The rest step by the difference of two other draws.
    """
    count, positions = len(draws), np.arange(density.size)
    variables = np.repeat(
        np.arange(len(density.slots)), [np.prod(x.shape, dtype=int) for x in density.slots]
    )
    chosen, extent = rng.choice(positions, (count, 1)), rng.integers(3, size=(count, 1))
    moves = np.select(
        [extent == 0, extent == 1], [positions == chosen, variables == variables[chosen]], True
    )
    ends = draws + rng.permutation(draws) - rng.permutation(draws)
    ends[: count // 4] = density.initial_point(jitter=0)
    return np.where(moves, ends, draws)

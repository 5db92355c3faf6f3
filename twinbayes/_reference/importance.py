"""Importance sampling of a model's density: place a proposal, then count until the goal is met."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from twinbayes._numerics.tally import REPLICATES
from twinbayes._numerics.weights import Pool, effective_size, resample
from twinbayes._pymc import Density
from twinbayes._reference import doubts, pilot
from twinbayes._reference.adaptation import repeats
from twinbayes._reference.counting import Count
from twinbayes._reference.integrand import Integrand
from twinbayes._reference.placement import Placement, place
from twinbayes.values import Array, Estimate, InputError
from twinbayes.values.marginals import Stack

# The CDF of n independent draws has the standard error 0.5 / √n at its median. Sobol points and
# control variates mostly do better, but no smaller error is claimed: replicates can agree by luck.
_ERROR_OF_ONE_DRAW = 0.5
_WANTED = 40_000  # effective points, for an error of 0.0025
_ALLOWANCE = 200e6  # microseconds for the points, by the cost model
_FEWEST_ALLOWED, _MOST_ALLOWED = 2**17, 2**22
_AUDITED_DRAWS = 2048
_HOPELESS = 8  # times the allowed points: if the goal needs more, stop now


class Integral(NamedTuple):
    """What the weighted points say, before the audit of the model's normalisation.

    ``drawn`` holds flat draws from among them, for that audit.
    """

    integrand: Integrand
    placement: Placement
    pool: Pool
    drawn: Array
    marginals: dict[str, Stack]
    estimate: Estimate
    doubts: tuple[str, ...]


def integrate(
    density: Density,
    shapes: Mapping[str, tuple[int, ...]],
    rng: np.random.Generator,
    say: Callable[[str], None],
    target_se: float = np.inf,
    chains: Array | None = None,
    least_efficiency: float = 0.0,
) -> Integral:
    """With the marginals of the variables in ``shapes``. ``chains`` replace the pilot run."""
    say("pilot run")
    integrand, chains, _, ranges, cost = pilot.survey(density, chains, rng)
    groups = pilot.group_chains(integrand, chains, rng)
    placement = place(integrand, groups, cost, _WANTED, rng, say, least_efficiency)
    if not placement.trial.efficiency:
        raise InputError(
            "No proposal point had any posterior density. The posterior may be improper, or lie on "
            "a surface; check the priors, with model.debug()."
        )

    proposal, block = placement.trial.proposal, placement.trial.proposal.block
    count = Count(integrand, proposal, shapes, rng)
    point_cost = (cost + density.size / 20) * (1 + block.evaluations / repeats(block))
    allowance = _ALLOWANCE if placement.trial.efficiency >= least_efficiency else 0
    allowed = np.clip(allowance / point_cost, _FEWEST_ALLOWED, _MOST_ALLOWED)
    marginals, effective = _count_to_goal(count, target_se, allowed, say)

    value, se = count.log_integral()
    found = (
        *doubts.of_errors(marginals, integrand, proposal, count),
        *doubts.of_coverage(integrand, placement, count, value),
        *doubts.of_latent_block(integrand, proposal, rng),
    )
    diagnostics = {
        "points": count.points,
        "effective_points": effective,
        "evaluations": integrand.evaluations,
        "undefined": count.undefined,
        "latent_coordinates": block.latent.size,
        "components": len(proposal.mixture.shares),
        "degrees_of_freedom": REPLICATES - 1,
    }
    estimate = Estimate(value, se, "importance sampling", not found, found, diagnostics=diagnostics)
    drawn = count.pool.rows[resample(count.pool.weights, _AUDITED_DRAWS, rng)]
    estimate = ranges.allow_for(estimate)
    return Integral(integrand, placement, count.pool, drawn, marginals, estimate, estimate.warnings)


def _count_to_goal(
    count: Count, target_se: float, allowed: float, say: Callable[[str], None]
) -> tuple[dict[str, Stack], float]:
    """The marginals, and the effective number of points. Reading them is slow, so it is rare."""
    needed = 1.0
    while True:
        while count.points < min(needed, allowed):
            count.extend()
            say(f"{count.points:,} weighted points, of at most {allowed:,.0f}")
        effective = max(effective_size(count.log_weights), 1)
        least_error = max(_ERROR_OF_ONE_DRAW / np.sqrt(effective), count.tail_excess)
        shortfall = max(_WANTED / effective, (least_error / doubts.MOST_CDF_ERROR) ** 2)
        last = count.points >= allowed or (
            count.points > allowed / _HOPELESS and shortfall * count.points > _HOPELESS * allowed
        )
        shortfall = max(shortfall, (count.log_integral()[1] / target_se) ** 2)
        if shortfall <= 1 or last:
            marginals = count.marginals(least_error)
            error = max(marginal.cdf_error for marginal in marginals.values())
            if error <= doubts.MOST_CDF_ERROR or last:
                return marginals, effective
            shortfall = 1.25 * (error / doubts.MOST_CDF_ERROR) ** 2
        needed = count.points * min(shortfall, 4)

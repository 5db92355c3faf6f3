"""The reasons for which weighted points may not be relied on."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from twinbayes._numerics.weights import truncated
from twinbayes._reference.counting import Count
from twinbayes._reference.integrand import Integrand
from twinbayes._reference.placement import Placement
from twinbayes.flow.conditional_proposal import Nested
from twinbayes.values import Array
from twinbayes.values.marginals import Stack

MOST_CDF_ERROR = 0.003  # a third of the noise in the CDF of 4,000 independent draws
_NAMED, _BLAMED = 5, 16  # variables in a message, and the heaviest points that pick them
_WEIGHED_DRAWS = 256  # of each group
_PROBED_POINTS, _NEIGHBOURS = 2048, 3
_TOLERATED_MASS = 3e-3
_TOLERATED_MODE = 1e-4  # a Laplace approximation can be far too light
_TOLERATED_DRAWS = 0.01  # the share of the pilot's that may lie where the points do not reach


def of_errors(
    marginals: Mapping[str, Stack], integrand: Integrand, proposal: Nested, count: Count
) -> Iterator[str]:
    """If the CDFs are too rough: by how much, and which variables the weights blame."""
    error = max(marginal.cdf_error for marginal in marginals.values())
    if not error <= MOST_CDF_ERROR:
        rows, log_weights = count.pool.rows, count.pool.log_weights
        heaviest = rows[np.argsort(-log_weights)[:_BLAMED]]
        if proposal.block.quadratic:  # the weights then depend on the outer coordinates alone
            heaviest[:, proposal.block.latent] = np.median(rows[:, proposal.block.latent], axis=0)
        names = _standing_out(integrand, heaviest, rows)
        yield (
            f"The reference's CDF error stayed at {error:.2g}, above {MOST_CDF_ERROR}, after "
            f"{count.points:,} points. Its proposal fits worst in {names}: the posterior is far "
            "from normal there, or improper. Try tighter priors, or integrate some variables out."
        )


def of_coverage(
    integrand: Integrand, placement: Placement, count: Count, log_evidence: float
) -> Iterator[str]:
    """Even weights do not show that nothing was missed. The search and the pilot chains can."""
    proposal, everywhere = placement.trial.proposal, np.vstack(placement.groups)
    heavy = [x for x in placement.neglected if x.log_mass > log_evidence + np.log(_TOLERATED_MODE)]
    if heavy:
        names = _standing_out(integrand, np.array([mode.centre for mode in heavy]), everywhere)
        yield (
            f"The search found {len(heavy)} modes or ridges, apart in {names}, that the reference "
            "could not cover. Order or constrain the variables, so that fewer modes remain, and "
            "see that the posterior is proper."
        )
    draws = np.vstack([x[:: -(-len(x) // _WEIGHED_DRAWS)] for x in placement.groups])
    # One point of such a weight would move a CDF by more than its error, and none is expected.
    unreached = proposal.log_weights(draws) > log_evidence + np.log(MOST_CDF_ERROR * count.points)
    if unreached.mean() > _TOLERATED_DRAWS:
        yield (
            f"{unreached.mean():.0%} of the pilot's draws lie where the reference has too few "
            f"points, mostly in {_standing_out(integrand, draws[unreached], everywhere)}."
        )


def of_latent_block(
    integrand: Integrand, proposal: Nested, rng: np.random.Generator
) -> Iterator[str]:
    """Where the Laplace approximation fails, points get no weight whatever the posterior's mass.

    So each such point is given its good neighbours' least weight, to see what may be missing.
    """
    block = proposal.block
    if not block.latent.size:
        return
    batch = proposal.stream(2, 1, rng)(_PROBED_POINTS)
    # Beyond a wall there is no mode to find, and no mass to lose.
    failed = batch.completed.unresolved & np.any(batch.completed.log_ratios != -np.inf, axis=1)
    places = np.nan_to_num((batch.outer - block.regressors.centre) / block.regressors.spread)
    lost = 1.0
    if np.sum(~failed) > _NEIGHBOURS:
        weights = softmax(truncated(batch.log_weights[~failed])).sum(axis=1)
        places = np.arcsinh(places)  # so that a far point's neighbour is a far point
        lost = weights[KDTree(places[~failed]).query(places[failed], _NEIGHBOURS)[1]].min(1).sum()
    if not lost <= _TOLERATED_MASS:
        outer = _names(integrand, np.isin(np.arange(integrand.density.size), block.outer))
        yield (
            f"About {lost:.1%} of the posterior may lie where the reference cannot follow it: down "
            f"a funnel too narrow for float64, or far from normal given {outer}. If the model is "
            "centred, write it not centred."
        )


def _standing_out(integrand: Integrand, some: Array, bulk: Array) -> str:
    """The variables in which ``some`` points lie furthest from the ``bulk``."""
    low, median, high = np.quantile(bulk, [0.16, 0.5, 0.84], axis=0)
    distances = np.nan_to_num(np.abs(some - median) / (high - low)).mean(axis=0)
    return _names(integrand, distances)


def _names(integrand: Integrand, scores: Array) -> str:
    worst = {x.name: float(scores[x.slice].max(initial=0)) for x in integrand.density.slots}
    ranked = sorted(worst, key=worst.__getitem__, reverse=True)[:_NAMED]
    return ", ".join(name for name in ranked if worst[name] >= worst[ranked[0]] / 2)

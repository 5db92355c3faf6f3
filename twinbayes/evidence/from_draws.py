"""The integral of a model's density from its draws, with every copy of a mode counted.

If K labels are exchangeable, as a mixture's are, the integral is K! times that over the points
whose labels are in order. Sorting the draws makes it the same whether or not the chains switched.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from twinbayes._pymc import Density
from twinbayes._pymc.symmetry import Symmetry, exchangeable
from twinbayes.evidence import posterior_draws
from twinbayes.evidence.budget import Goal
from twinbayes.evidence.model_target import ModelTarget
from twinbayes.evidence.multimodal import integrate_modes
from twinbayes.evidence.posterior_draws import Draws
from twinbayes.evidence.run import Chains
from twinbayes.evidence.thrift import DRAWS_SHARE
from twinbayes.evidence.visited import doubt, is_good
from twinbayes.flow.target import Points
from twinbayes.values import Array, Estimate
from twinbayes.values.findings import Finding, annotate

_SHORTEST_CHAIN = 50  # that thinning leaves; chains are dropped instead
_EVEN = 0.1  # how far from a half the share of sorted draws may be
_SYMMETRY_SHARE = 0.1  # of a limit on evaluations


class Bridged(NamedTuple):
    """The estimate, the flat draws that it used, and what was found wrong with those themselves."""

    estimate: Estimate
    rows: Array
    chains: int
    findings: Sequence[Finding]
    divergent: bool


def from_draws(
    density: Density,
    ranges: dict[int, tuple[int, int]],
    draws: Draws,
    goal: Goal,
    rng: np.random.Generator,
) -> Bridged:
    draws = _thinned(draws, DRAWS_SHARE * goal.evaluations)
    plain = ModelTarget(density, ranges, draws.rows)
    points, draws, findings = posterior_draws.evaluate(
        density, plain.target, plain.points(draws.rows), draws
    )

    def integral(model: ModelTarget, points: Points) -> Estimate:
        search = partial(model.summits, rng=rng)
        return integrate_modes(model.target, Chains(points, draws.chains), search, rng, goal)

    tested = _SYMMETRY_SHARE * goal.evaluations
    found = exchangeable(density, draws.rows, plain.counted, tested)
    symmetries = [symmetry for symmetry in found if not _both_visited(symmetry, draws.rows)]
    if not symmetries:
        estimate, target = integral(plain, points), plain.target
    else:
        ordered = ModelTarget(density, ranges, draws.rows, symmetries)
        target = ordered.target
        target.evaluations = plain.target.evaluations
        estimate = integral(ordered, target.at_rows(ordered.points(draws.rows)))
        estimate = _times_copies(estimate, symmetries)
        # Where the copies overlap, sorting puts a wall through the mass, and all may be easier.
        if not is_good(estimate, goal) and target.evaluations < goal.evaluations / 2:
            plain.target.evaluations = target.evaluations
            rows = reduce(lambda x, symmetry: symmetry.shuffle(x, rng), symmetries, draws.rows)
            unsorted = integral(plain, plain.target.at_rows(plain.points(rows)))
            estimate, target = min(estimate, unsorted, key=doubt), plain.target
    counts = {"evaluations": target.evaluations, "undefined": target.undefined}
    estimate = replace(estimate, diagnostics={**estimate.diagnostics, **counts})
    return Bridged(estimate, draws.rows, draws.chains, findings, draws.divergences > 0)


def _both_visited(symmetry: Symmetry, rows: Array) -> bool:
    """Two copies that the chains visit evenly are ordinary modes; sorting might cut through one."""
    return len(symmetry.labels) == 2 and abs(float(symmetry.is_sorted(rows).mean()) - 0.5) < _EVEN


def _times_copies(estimate: Estimate, symmetries: Sequence[Symmetry]) -> Estimate:
    notes = [
        Finding(
            f"{len(symmetry.labels)} labels of {', '.join(dict(symmetry.axes))} are exchangeable, "
            f"so all {math.factorial(len(symmetry.labels)):,} of their orders were counted.",
            harmless=True,
        )
        for symmetry in symmetries
    ]
    log_copies = sum(symmetry.log_copies for symmetry in symmetries)
    return annotate(replace(estimate, value=estimate.value + log_copies), notes)


def _thinned(draws: Draws, most: float) -> Draws:
    """At most that many draws, evenly spaced along the chains."""
    if len(draws.rows) <= most:
        return draws
    length = len(draws.rows) // draws.chains
    chains = min(draws.chains, int(most) // min(length, _SHORTEST_CHAIN))
    each = min(length, int(most) // chains)
    kept = (length * np.arange(chains)[:, None] + np.arange(each) * length // each).ravel()
    values, stats = (
        {name: x[kept] for name, x in part.items()} for part in (draws.values, draws.stats)
    )
    return Draws(values, draws.rows[kept], chains, stats, draws.divergences)

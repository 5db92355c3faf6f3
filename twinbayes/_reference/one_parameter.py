"""The integral of a model with one continuous parameter, by adaptive quadrature.

The engine's search says where the peaks are, and its test whether the integral is finite. The nodes
of the rule then serve as weighted points.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from twinbayes._integrate import Goal, Target, WeightedSample, modes
from twinbayes._integrate.budget import Budget
from twinbayes._integrate.engine import NOWHERE
from twinbayes._integrate.improper import diverging
from twinbayes._integrate.sample import Diagnosis
from twinbayes._integrate.weigh import Marginals
from twinbayes._numerics import panels
from twinbayes._numerics.line import normalise
from twinbayes._pymc import Density
from twinbayes._pymc.circles import Turn
from twinbayes._pymc.integral import ModelIntegral
from twinbayes._pymc.prior_draws import starting_points
from twinbayes._pymc.target import ModelTarget
from twinbayes.values import Array, InputError
from twinbayes.values.findings import Finding, annotate

_STARTS = 256
_DRAWS = 4096
_NO_WEIGHT = 1e-20  # a node with less may lie so far out that it would break a transform


def integrate_line(
    density: Density,
    rng: np.random.Generator,
    *,
    flat: Collection[str],
    marginals: Callable[[ModelTarget], Marginals],
    keep: int,
) -> ModelIntegral:
    """As ``integrate_model``, with about half of ``keep`` nodes."""
    starts = starting_points(density, _STARTS, rng)
    best = starts[np.argsort(-density.log_density(starts))[:1]]
    model = ModelTarget(density, {}, flat, Turn.about(density, best))
    target = model.target
    ends = modes.search(target, model.points(starts), rng)
    if not len(ends.points):
        raise InputError(NOWHERE)
    top = modes.laplace(target, ends.points[ends.values.argmax()])
    peaks, doubts = _peaks(target, ends)

    # About the highest peak, so that a narrow one far from 0 keeps its digits.
    knots = np.append(peaks - top.centre, top.root * [-3, 0, 3])
    line = normalise(
        lambda x: target.log_density(top.centre + x[:, None]), (-np.inf, np.inf), knots
    )
    estimate = line.log_evidence()
    near = top.points(target, rng.standard_normal((_DRAWS, 1)))
    if diverging(target, near, Budget(target, Goal.integral())).size:
        name = target.names(np.ones(1))
        estimate = replace(estimate, value=math.nan, se=math.nan, warnings=())
        doubts = [
            f"The posterior is improper: its density does not fall away along {name}, so its "
            f"integral is infinite. Give {name} a proper prior."
        ]

    # Many more nodes than the integral needs, since they are to be the draws and the CDF too.
    quantiles = line.integral.ppf(np.linspace(0, 1, keep // (2 * panels.NODES)))
    fine = panels.integrate(line.log_integrand, np.append(line.integral.edges, quantiles))
    kept = fine.weights > _NO_WEIGHT
    points, weights = top.centre + line.axis.place(fine.nodes[kept]).x[:, None], fine.weights[kept]
    marginals(model).add(points, np.log(weights))

    estimate = annotate(estimate, map(Finding, doubts))
    sample = WeightedSample(
        Diagnosis(estimate.value, estimate.se, math.inf, math.nan, 0.0, 0.0),
        # The CDF of the nodes is a staircase, which is out by about half a step.
        weights.max() / 2 + min(line.error, 0.5),
        model.rows(points),
        weights / weights.sum(),
        np.full(len(points), -1),
        estimate.warnings,
    )
    # A NaN has no weight, so it is looked for beside the draws.
    drawn = model.points(sample.draw(_DRAWS, rng))
    beside = target.log_density(drawn + (drawn - rng.permutation(drawn)) / 2)
    counts = {"undefined": int(np.isnan(beside).sum()), "evaluations": _DRAWS}
    return ModelIntegral(replace(estimate, diagnostics=counts), sample, model)


def _peaks(target: Target, ends: modes.Maxima) -> tuple[Array, list[str]]:
    """A point on each peak that the ascents found, and a doubt if more may be as high.

    The share of them that ended where no other did estimates the chance of a new peak (Good 1953).
    """
    points, values, _ = ends.take(np.argsort(ends.points[:, 0]))
    if len(points) == 1:
        return points, []
    apart = modes.parted(target.log_density, points[:-1], points[1:])
    labels = np.cumulative_sum(apart, include_initial=True)
    counts, descending = np.bincount(labels), np.argsort(-values)
    peaks = points[descending[np.unique(labels[descending], return_index=True)[1]]]
    unseen, reached = np.sum(counts == 1), counts[labels[descending[0]]]
    doubt = (
        f"The posterior has very many modes: {unseen / len(points):.0%} of the searches ended at a "
        "new one, so a heavier one may have been missed. Narrow the prior, so that fewer remain."
    )
    return peaks, [doubt] * bool(unseen > max(reached, len(points) / 20))

"""Choose the latent block, and how to draw it, by trying Laplace's approximation at rough draws.

Nothing here knows a kind of model. A variable joins the block if the density is nearly Gaussian in
it given the rest, and the block is drawn in whichever way makes an effective point the cheapest.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2

from twinbayes._integrate import anneal
from twinbayes._integrate.budget import FEWEST_POINTS, Budget
from twinbayes._integrate.hamiltonian import Chart
from twinbayes._integrate.proposals.conditional import ConditionalProposal
from twinbayes._integrate.proposals.groups import Groups, Lattice, SummedStates, independent_effects
from twinbayes._integrate.proposals.laplace import Laplace
from twinbayes._integrate.proposals.latent import Latent
from twinbayes._integrate.proposals.narrowing import Narrowing
from twinbayes._integrate.target import Target
from twinbayes._integrate.trial import POOR
from twinbayes.values import Array

_SMALL = 3  # coordinates; so few cost little among the outer ones
_FEW_OUTER = 16  # coordinates, which a flow fits well
# The squared residual of the whitened score that a variable may add for each of its coordinates.
_TOLERATED, _TOLERATED_IF_SMALL, _TOLERATED_GROWTH = 1.0, 0.05, 1.25
_CHEAP = 24  # evaluations for each point, below which a Hessian of its own is no great cost
_MOST_ANCHORS, _MOST_STORED = 256, 2**25
_MOST_FILL = 2**25  # entries of a factor
_NODES = {
    1: (8, 12, 16, 24, 32, 64, 128, 256, 512, 1024),
    2: (21, 34, 55, 89, 144, 233, 377),
    3: (64, 128, 256, 512),
}
_STAGES_A_NAT = 5  # of variance: a guess at what annealing will cost, before it is tried


class Block(NamedTuple):
    """A conditional, and the variance of its log weights given s before any annealing."""

    conditional: ConditionalProposal
    variance: float = 0.0


def blocks(
    target: Target, draws: Array, budget: Budget, rng: np.random.Generator
) -> Iterator[Block]:
    """The promising ones, the most promising first."""
    if summed := SummedStates.of(target):
        yield Block(summed)
        return
    if target.function is None:
        return
    bounded = np.isin(np.arange(target.size), target.bounded)
    # Variables on the whole line come first, and the largest first: scales have transforms.
    variables = sorted(
        (
            x
            for x in target.variables.values()
            if x.size and x[0] not in target.ranges
            if x.size > 1 or not bounded[x[0]]
        ),
        key=lambda x: (bounded[x[0]], -x.size),
    )
    gaussian = _exactly_gaussian(target, variables, draws)
    size = sum(map(len, gaussian))
    probes = draws[np.linspace(0, len(draws) - 1, 8).astype(int)]

    def checked(latent: Latent, variance: float) -> Block:
        """Its own points cannot show a mode that it lacks, and the draws can."""
        divergence = latent.divergence(probes, rng)
        return Block(latent, divergence if divergence > 4 * variance + 4 else variance)

    def ways(laplace: Laplace) -> Iterator[Block]:
        found = _ways_to_draw(laplace, draws[:, laplace.outer], budget, rng)
        return (checked(*way) for way in found)

    def exact_ways() -> Iterator[Block]:
        if worthwhile:
            laplace = Laplace.of(target, target.interactions(), gaussian, draws)
            yield from ways(replace(laplace, quadratic=True))

    worthwhile = 4 * size >= target.size
    exact = exact_ways()  # they are made once, at the first of the places below that is reached
    if target.size - size <= _FEW_OUTER:
        yield from exact
    large = [x for x in variables if x.size > _SMALL] or [x for x in variables if x.size > 1][:1]
    if any(not any(x is y for y in gaussian) for x in large):
        # A block is begun by one of these, and smaller variables may then join it.
        ordered = variables[next(i for i, x in enumerate(variables) if x is large[0]) :]
        wider = _nearly_gaussian(target, ordered, draws, budget)
        # Only an exact marginal can train a flow, so a rough block must be larger, and good.
        if wider and not (worthwhile and size <= len(wider.latent) <= size + _SMALL):
            for block in ways(wider):
                yield from exact if block.variance > POOR else ()
                yield block
    yield from exact

    # Groups that are far from Gaussian, as with two modes each, need a rule that spans their draws.
    if grouped := _in_groups(target, variables):
        laplace = Laplace.of(target, target.interactions(), grouped, draws).without_newton()
        outer = probes[:, laplace.outer]
        # A rule that closes in follows a funnel, but can lose one of two sharp modes.
        for kind in (Narrowing, Latent) if laplace.outer.size <= _FEW_OUTER else ():
            if spanning := _with_lattice(kind(laplace), outer, 1, budget, rng):
                yield checked(spanning, spanning.scatter(outer, rng))


def schedule(
    latent: Latent, outer: Array, budget: Budget, rng: np.random.Generator
) -> anneal.Schedule | None:
    """For annealing a block, from trials at some of these rough draws."""

    def start() -> tuple[Chart, Array]:
        rows = outer[rng.integers(len(outer), size=16)].repeat(anneal.SET, axis=0)
        return latent.chart(rows, rng)[:2]

    return anneal.tune(start, most, rng) if (most := budget.most_stages) > 1 else None


def _in_groups(target: Target, variables: Sequence[Array]) -> list[Array]:
    if not any(x.size > _SMALL for x in variables):
        return []
    positions = independent_effects(target.interactions().hessian, variables)[0]
    return [x for x in variables if x[0] in positions]


def _exactly_gaussian(target: Target, variables: Sequence[Array], draws: Array) -> list[Array]:
    """Those in which, all together, the gradient is linear along lines between draws."""
    first, second = np.split(draws[np.linspace(0, len(draws) - 1, 6).astype(int)], 2)
    fractions = np.array([0, 1, 0.3, 2.5])[:, None, None]
    taken: list[Array] = []
    for variable in variables:
        latent = np.concatenate([*taken, variable])
        points = np.tile(first, (len(fractions), 1, 1))
        points[..., latent] += fractions * (second - first)[:, latent]
        values, gradients = target(points.reshape(-1, target.size))
        g = gradients[:, latent].reshape(len(fractions), -1, len(latent))
        gaps = np.abs(g - (g[0] + fractions * (g[1] - g[0])))
        if np.isfinite(values).all() and np.all(gaps < 1e-6 * np.abs(g).max(axis=(0, 1))):
            taken.append(variable)
    return taken


def _nearly_gaussian(
    target: Target, variables: Sequence[Array], draws: Array, budget: Budget
) -> Laplace | None:
    """Take in each variable in turn, if the draws stay close to what the approximation expects.

    A variable that tells two modes apart fails, because Newton's method can find only one.
    """
    best, misfit = None, 0.0
    taken: list[Array] = []
    allowance = budget.share(1 / 8, 1 / 16, 2**12) / len(variables)
    for variable in variables:
        if not taken and variable.size <= _SMALL and variable is not variables[0]:
            continue
        laplace = Laplace.of(target, target.interactions(), [*taken, variable], draws)
        if len(laplace.sparsity.columns) > _MOST_FILL or 8 * laplace.price > budget.left / 8:
            continue
        count = int(np.clip(allowance / laplace.price, 2, 16))
        probes = draws[np.linspace(0, len(draws) - 1, count).astype(int)]
        given = laplace.given(probes[:, laplace.outer])
        scores = given.whiten_gradient(target(probes)[1][:, laplace.latent])
        # A lattice rule reaches far, so a group's misfit counts only up to a point.
        squares = np.nan_to_num(scores + given.whiten(probes[:, laplace.latent]), nan=1e3) ** 2
        squares[:, : len(laplace.groups)] = np.log1p(squares[:, : len(laplace.groups)])
        found = np.quantile(squares.sum(axis=1), 0.75, method="lower")
        each = _TOLERATED if variable.size > _SMALL or not taken else _TOLERATED_IF_SMALL
        growth = _TOLERATED_GROWTH if variable.size > _SMALL else 1
        # Too large to be drawn any other way, it is left to annealing.
        if found < growth * misfit + each * variable.size or variable.size > 16 * _FEW_OUTER:
            best, misfit = laplace, found
            taken.append(variable)
    return best


def _ways_to_draw(
    laplace: Laplace, outer: Array, budget: Budget, rng: np.random.Generator
) -> Iterator[tuple[Latent, float]]:
    """With anchors if they save work, and then without if that can be afforded."""
    if len(laplace.sparsity.columns) > _MOST_FILL:
        return
    probes = outer[np.linspace(0, len(outer) - 1, 8).astype(int)]
    affordable = FEWEST_POINTS * laplace.price < min(budget.bound, budget.left / 2)
    affordable &= laplace.outer.size > 0  # else one Hessian serves every point
    if (laplace.price > _CHEAP or not laplace.outer.size) and laplace.price < budget.left / 8:
        anchored = laplace.anchored(_anchors(laplace, outer, budget, rng))
        assert anchored.anchors
        there = Latent(anchored).scatter(anchored.anchors[0][:8], rng)
        between = Latent(anchored).scatter(probes, rng)
        quick = FEWEST_POINTS * laplace.price < 4 * budget.usual
        gains = _work(_CHEAP / 4, between) < _work(laplace.price, there)
        # The anchors' misfit has a long tail, so any that can be seen is not worth a small saving.
        if not affordable or between < 1.25 * there + 0.1 or (gains and not quick):
            yield _mended(anchored, outer, probes, budget, rng)
    if affordable:
        yield _mended(laplace, outer, probes, budget, rng)


def _anchors(laplace: Laplace, outer: Array, budget: Budget, rng: np.random.Generator) -> Array:
    """As many as can be afforded, spread over the rough draws and somewhat beyond them."""
    count = budget.share(1, 1 / 8, 2**14) / laplace.price
    count = int(min(count, _MOST_ANCHORS, _MOST_STORED / len(laplace.sparsity.columns)))
    centre, spread = laplace.regressors
    standard = np.unique(laplace.regressors.standard(outer), axis=0)
    if min(count, len(standard) // 2) < 2:
        return centre[None]
    standard = np.vstack([standard, 2 * standard[::4]])
    anchors = (
        centre + spread * kmeans2(standard, min(count, len(standard) // 2), minit="++", rng=rng)[0]
    )
    anchors[:, np.isin(laplace.outer, laplace.target.discrete)] = np.rint(
        anchors[:, np.isin(laplace.outer, laplace.target.discrete)]
    )
    return anchors


def _mended(
    laplace: Laplace, outer: Array, probes: Array, budget: Budget, rng: np.random.Generator
) -> tuple[Latent, float]:
    """With a lattice rule for the groups or without, and with a skew learnt for the rest."""
    plain, price = Latent(laplace), _CHEAP / 4 if laplace.anchors else laplace.price
    variance = plain.scatter(probes, rng)
    if laplace.quadratic and variance < 0.1:
        return plain, variance

    def with_skew(latent: Latent, nodes: int) -> tuple[float, tuple[Latent, float]]:
        count = int(np.clip(budget.share(1 / 4, 1 / 8, 2**14) / (price + nodes), 64, 2048))
        latent = latent.with_learnt_skew(outer[rng.integers(len(outer), size=count)], rng)
        variance = latent.scatter(np.tile(probes, (2, 1)), rng)
        # A lattice is never annealed.
        work = (price + nodes) * math.exp(min(variance, 50)) if nodes else _work(price, variance)
        return work, (latent, variance)

    found = []
    if latent := _with_lattice(plain, probes, price, budget, rng):
        assert latent.lattice
        found.append(with_skew(latent, latent.lattice.nodes))
    if not found or found[0][0] > 4 * price + _CHEAP:
        found.append(with_skew(plain, 0))
    return min(found, key=lambda x: x[0])[1]


def _with_lattice(
    plain: Latent, probes: Array, price: float, budget: Budget, rng: np.random.Generator
) -> Latent | None:
    """Nodes are added for as long as they make an effective point cheaper."""
    laplace = plain.laplace
    structure, count = laplace.target.interactions(), len(laplace.groups)
    if laplace.quadratic or not (count and structure.terms):
        return None
    groups = Groups.of(laplace.target, structure, laplace.latent[:count], laplace.groups)
    # What the outer proposal leaves, beside which the lattice's variance counts.
    others = 1.0 if budget.goal.of_cdf else 0.01
    best, least = None, math.inf
    for nodes in _NODES[int(np.bincount(laplace.groups).max())]:
        most = min(budget.left / 2, budget.bound)
        if FEWEST_POINTS * (price + nodes) > most or (price + nodes) * others > least:
            break
        latent = replace(plain, lattice=Lattice(groups, nodes))
        variance = latent.scatter(probes, rng, of_lattice=True)
        # A robust variance leaves out the rare groups that too few nodes serve worst.
        if (work := (price + nodes) * (others + math.expm1(min(3 * variance, 500)))) <= least:
            best, least = latent, work
    return best


def _work(price: float, variance: float) -> float:
    """The evaluations for one effective point, with annealing or without."""
    return min(price * math.exp(min(variance, 50)), 2 * (price + _STAGES_A_NAT * variance))

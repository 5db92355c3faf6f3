"""Whether the integral is infinite. Weights cannot tell: a plateau may lie far below the bulk.

So the density is followed along each axis to the end of float64, both ways. It must fall faster
than 1 / distance at the last place where it can be computed. A flat prior's marginal is followed
too, since integrating the other variables out can undo the fall.
"""

import numpy as np

from twinbayes._integrate.budget import Budget
from twinbayes._integrate.proposals.laplace import Laplace
from twinbayes._integrate.target import Target
from twinbayes.values import Array

# Short steps in the axis's units, where a log or a logit overflows; then long ones in sds.
_NEAR, _FAR = (
    2.0 ** np.r_[np.linspace(1, 6.7, 20), np.linspace(7, 10, 6)],
    10.0 ** np.array([1, 2, 3, 4, 6, 8, 10, 12, 16, 32, 100]),
)
_PLACES = 2 * (len(_NEAR) + len(_FAR))
_BEYOND_THE_BULK = 4.0  # sds
_FLOAT_END = 30.0  # a logit beyond 36.7 is that of 1
_MOST_MARGINALS, _RAYS = 16, 4
_MOST_DOUBTED = 12  # places on one line at which the rounding is bounded, which is slow


def diverging(target: Target, draws: Array, budget: Budget) -> Array:
    """The positions along which the integral is infinite, as far as the budget lets it be seen."""
    flat = np.intersect1d(target.flat, target.continuous).astype(int)
    others = np.setdiff1d(target.continuous, flat)
    count = int(budget.share(1 / 16, 1 / 32, 64 * _PLACES) / _PLACES)
    count = max(count, min(len(flat), int(budget.share(4, 1 / 4) / _PLACES)))
    some = draws[:: -(-len(draws) // 8)]
    centre = some[np.fmax(target.log_density(some), -np.inf).argmax()]
    low, high = np.quantile(draws, [0.16, 0.84], axis=0, method="nearest")
    spread = np.where(high > low, high / 2 - low / 2, 1.0)

    def line(step: Array, unit: float) -> tuple[Array, Array]:
        """Points both ways along a ``step`` of one sd, which is ``unit`` long, and how many sds."""
        distances = np.sort(np.append(_NEAR / max(unit, 1), _FAR))
        return centre + np.append(distances, -distances)[:, None] * step, distances

    def axis(position: int) -> tuple[Array, Array]:
        return line(spread * (np.arange(target.size) == position), spread[position])

    def diverges(position: int, points: Array, distances: Array, values: Array) -> bool:
        sides = zip(np.split(points, 2), np.split(values, 2), strict=True)
        return any(_rises(target, position, *side, distances) for side in sides)

    found = []
    for position in np.concatenate([flat, others])[:count].tolist():
        points, distances = axis(position)
        if diverges(position, points, distances, target.log_density(points)):
            found.append(position)
    # A cone, as of the coefficients that separate two classes, draws a chain outward.
    outermost = np.argsort(-np.abs((draws - centre)[:, flat] / spread[flat]).max(axis=1, initial=0))
    for draw in draws[outermost[: _RAYS * (len(flat) > 1 and not found)]]:
        step = draw * np.isin(np.arange(target.size), flat)
        sds = np.abs(step) / spread
        points, distances = line(step / sds.max(), 1)
        if diverges(sds.argmax(), points, distances, target.log_density(points)):
            return np.flatnonzero(sds > sds.max() / 10)
    if found or target.function is None:
        return np.array(found, int)

    # The scalars first: they are the scales and means that a flat prior is most often unsafe for.
    variables = sorted(target.variables.values(), key=len)
    allowed = budget.spent + budget.share(1, 1 / 4, 2**15)
    for position in [i for x in variables for i in x if i in flat][:_MOST_MARGINALS]:
        integrated = [x[x != position] for x in reversed(variables) if _integrated(target, x)]
        if not (integrated := [x for x in integrated if x.size]):
            continue
        price = (allowed - budget.spent) / (5 * _PLACES)
        if not (laplace := _affordable(target, position, integrated, draws, price)):
            break
        points, distances = axis(position)
        # Newton's method sets out along any ridge that the draws show.
        standard = (draws - draws.mean(axis=0)) / draws.std(axis=0)
        ties = np.nan_to_num(standard[:, position] @ standard[:, laplace.latent]) / len(draws)
        slopes = (np.abs(ties) > 0.9) * ties * laplace.spread / draws[:, position].std()
        starts = centre[laplace.latent] + np.outer(points[:, position] - centre[position], slopes)
        given = laplace.newton(outer := points[:, laplace.outer], starts)
        given = laplace.newton(outer, given.modes)  # down a funnel, rounding can stall it once
        values = np.where(given.unresolved, np.nan, given.log_densities + given.log_volumes)
        if diverges(position, laplace.join(outer, given.modes), distances, values):
            found.append(position)
    return np.array(found, int)


def _affordable(
    target: Target, position: int, variables: list[Array], draws: Array, price: float
) -> Laplace | None:
    """Over all the variables or, if that costs too much, those that interact with the position.

    An integral that is infinite with the others held still is infinite with them free.
    """
    structure = target.interactions()
    neighbours = structure.hessian[[position]].indices
    near = [x for x in variables if np.isin(x, neighbours).any()]
    for some in (variables, near) if 0 < len(near) < len(variables) else (variables,):
        if (laplace := Laplace.of(target, structure, some, draws)).price <= price:
            return laplace
    return None


def _integrated(target: Target, variable: Array) -> bool:
    """Any but a few bounded coordinates, which may be the scale of a funnel with no mode."""
    if not variable.size or variable[0] in target.ranges:
        return False
    return variable.size > 3 or variable[0] not in np.asarray(target.bounded)


def _rises(target: Target, position: int, points: Array, values: Array, distances: Array) -> bool:
    """Whether the mass for each doubling of the distance has not fallen, where the line ends."""
    masses = values + np.log(distances)
    last = int(np.argmin(np.append(np.isfinite(values), False))) - 1
    overflowed = False
    if 0 < last < len(values) - 1 and masses[last] >= masses[last - 1]:
        (value,), (gradient,) = target(points[last + 1 : last + 2])
        overflowed = bool(target.overflows and target.overflows(points[last + 1]))
        smooth = target.function is None or np.isfinite(gradient[position])
        if value == -np.inf and smooth and not overflowed:
            return False  # a wall of the model's own
    for end in range(last, max(last - _MOST_DOUBTED, 0), -1):
        if masses[end] < masses[end - 1] - 1e-3:
            # The last value before a formula fails has lost most of its digits.
            if end == last < len(values) - 1 and np.isnan(values[last + 1]):
                continue
            return False
        if not target.lost_to_rounding(points[end]):
            cut = last < len(values) - 1 and not abs(points[last + 1, position]) < _FLOAT_END
            cut &= position in np.asarray(target.bounded) or abs(points[end, position]) > 1e100
            if distances[end] > _BEYOND_THE_BULK:
                return True
            return (cut or overflowed) and _holds_up(target, points[last], points[last + 1])
    return False


def _holds_up(target: Target, inside: Array, outside: Array) -> bool:
    """Whether the density stays as high as at one point, right up to where it fails."""
    level = target.log_density(inside[None])[0] - 3
    for _ in range(8):
        points = np.linspace(inside, outside, 9)
        values = target.log_density(points)
        if (last := int(np.argmin(np.append(np.isfinite(values[:-1]), False))) - 1) < 0 or values[
            last
        ] < level:
            return False
        inside, outside = points[last : last + 2]
    return True

"""Scattered starting points, most of them drawn from the model's prior."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from pytensor.compile import SharedVariable
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from twinbayes._pymc import graphs
from twinbayes._pymc.density import Density
from twinbayes._runtime.pymc_internals import RandomType, make_initial_point_expression
from twinbayes.values import Array, InputError

_RADII = (2.0, 10.0, 100.0, 1e4)  # in unconstrained units; 2 is that of Stan's starting points
_TRIES_A_START = 16
_START_ATTEMPTS = 100


def starting_points(density: Density, count: int, rng: np.random.Generator) -> Array:
    """Up to ``count`` flat points with a finite density, in random order.

    Half come from the prior. A vague or flat prior says nothing of where to look, so the others
    are scattered about PyMC's own starting point, at several distances.
    """

    def possible(rows: Array) -> Array:
        return rows[np.isfinite(density.log_density(rows))]

    def scattered(size: int) -> Array:
        radii = rng.choice(_RADII, size, p=[0.5, 0.25, 0.125, 0.125])
        return np.array([density.initial_point(rng, radius) for radius in radii])

    near = scattered(count)
    drawn = prior_rows(density, count // 2, rng)
    drawn = np.where(np.isfinite(drawn), drawn, near[: len(drawn)])
    rows = possible(np.vstack([density.initial_point(jitter=0), drawn, near[len(drawn) :]]))
    if len(rows) < count // 2:
        more = scattered(_TRIES_A_START * count // 2)
        rows = np.vstack([rows, *map(possible, (more, *_in_order(density, more)))])
    return rng.permutation(rows[:count])


def finite_start(density: Density, seed: int | np.random.Generator) -> Array:
    """A jittered starting point at which the model has a finite density."""
    rng = np.random.default_rng(seed)
    for point in _candidates(density, rng):
        if np.isfinite(density.log_density(point[None])[0]):
            return point
    raise InputError(
        "The model's log density was not finite at any of some hundreds of starting points. "
        "Look for the cause with model.debug(), or give the variables an initval."
    )


def _candidates(density: Density, rng: np.random.Generator) -> Iterator[Array]:
    """Ever further from PyMC's start: first in the continuous variables, then in counts too."""
    for jitter in np.geomspace(1, 30, _START_ATTEMPTS):
        yield (point := density.initial_point(rng, jitter))
        yield from (rows[0] for rows in _in_order(density, point[None]))
    low, high = density.supports().T
    for reach in np.geomspace(1, 1e6, _START_ATTEMPTS):
        point = density.initial_point(rng, 1 if density.discrete.any() else reach)
        raised = point + rng.integers(int(reach) + 1, size=density.size)
        yield np.where(density.discrete, np.fmax(low, np.fmin(raised, high)), point)


def _in_order(density: Density, rows: Array) -> tuple[Array, Array]:
    """With each vector rising, and falling: by chance, few points would meet such a constraint."""
    rising, falling = rows.copy(), rows.copy()
    for slot in density.slots:
        rising[:, slot.slice] = np.sort(rows[:, slot.slice])
        falling[:, slot.slice] = rising[:, slot.slice][:, ::-1]
    return rising, falling


def prior_rows(density: Density, count: int, rng: np.random.Generator) -> Array:
    """Flat draws from the prior. NaN stands for a variable that has no generator."""
    free = density.model.free_RVs
    drawn = density.cached("drawable", lambda: _drawable(density))
    draw = _generator(density, drawn)
    rows = np.full((count, density.size), np.nan)
    for row in rows:
        try:
            values = draw(rng)
        except (ValueError, ArithmeticError):  # a parent drawn so far out that it is invalid
            continue
        for rv, slot, value in zip(free, density.slots, values, strict=True):
            row[slot.slice] = np.ravel(value) if rv.name in drawn else np.nan
    return rows


def _drawable(density: Density) -> tuple[str, ...]:
    def can_draw(names: tuple[str, ...]) -> bool:
        try:
            _generator(density, names)(np.random.default_rng(0))
        except NotImplementedError:
            return False
        except (ValueError, ArithmeticError):
            pass  # that was the draw's bad luck
        return True

    names = tuple(rv.name for rv in density.model.free_RVs)
    return names if can_draw(names) else tuple(name for name in names if can_draw((name,)))


def _generator(
    density: Density, drawn: tuple[str, ...]
) -> Callable[[np.random.Generator], Sequence[Array]]:
    """Ancestral sampling of the variables ``drawn``, with the others at their starting values."""
    model = density.model

    def graph() -> tuple[list[Variable], list[Variable]]:
        values = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=model.rvs_to_initial_values | {model[x]: "prior" for x in drawn},
            return_transformed=True,
        )
        shared = (x for x in ancestors(values) if isinstance(x, SharedVariable))
        streams = {x: x.type() for x in shared if isinstance(x.type, RandomType)}
        density.cached(("prior streams", drawn), lambda: len(streams))
        return list(streams.values()), graphs.substitute(values, streams)

    function = density.over_data(("prior", drawn), graph)
    streams = density.cached(("prior streams", drawn), int)
    return lambda rng: function(*map(np.random.default_rng, rng.integers(2**63, size=streams)))

"""Read a sampler's output, and check that it can be of this model."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from twinbayes._pymc import Density
from twinbayes.flow.target import Points, Target
from twinbayes.values import Array, InputError, Point
from twinbayes.values.draws import as_tree
from twinbayes.values.findings import Finding

# These are chosen by judgement, not tuned.
_FEWEST_DRAWS = 20  # in a chain
_MOST_DRAWS = 20_000  # in all: more would cost time and add little
_COMPARED_STEP = 10  # every tenth log density that the sampler recorded is checked
_MOST_ROUNDED = 0.01  # a larger share on the bounds would distort the draws
_NUDGE = (
    1e-12  # of the way to a neighbour: enough to leave a bound, too little to mend a wrong draw
)
_UNDERFLOW = 800.0  # exp(−800) is 0 in double precision
_NEGLIGIBLE = 10.0  # nats
_OTHER_STEPS = {"accepted", "nstep_in"}  # statistics of PyMC's Metropolis and slice steps


class Draws(NamedTuple):
    """Chain after chain: as declared, then flat and unconstrained, with their statistics.

    The ``divergences`` are those of the whole run, however the draws have been thinned.
    """

    values: Point
    rows: Array
    chains: int
    stats: Point
    divergences: int


def read(density: Density, idata: Any) -> Draws:
    """The draws of the model's free variables, thinned if there are very many."""
    if idata is None:
        raise InputError("idata is None; give the model's posterior draws, as from pm.sample().")
    tree = as_tree(idata)
    posterior = tree["posterior"].to_dataset()
    chains, length = posterior.sizes["chain"], posterior.sizes["draw"]
    declared = density.constrain(density.initial_point(jitter=0)[None], deterministics=False)
    step = max(1, min(-(-chains * length // _MOST_DRAWS), length // _FEWEST_DRAWS))

    def pooled(array: xr.DataArray) -> Array:
        return np.concatenate(array.values[:, ::step])

    for name, example in declared.items():
        if name not in posterior:
            raise InputError(
                f"idata has no draws of {name}; give draws of all of {list(declared)}."
            )
        if posterior[name].shape != (chains, length, *example.shape[1:]):
            raise InputError(
                f"The draws of {name} have shape {posterior[name].shape[2:]} and the model's "
                f"variable has {example.shape[1:]}; give draws of this model."
            )
    if not chains or length < _FEWEST_DRAWS:
        raise InputError(f"idata has {length} draws a chain; give at least {_FEWEST_DRAWS}.")
    values = {name: pooled(posterior[name]) for name in declared}
    stats = tree["sample_stats"].data_vars if "sample_stats" in tree.children else {}
    divergences = int(np.sum(stats.get("diverging", 0)))
    stats = {name: pooled(x) for name, x in stats.items() if x.shape == (chains, length)}
    return Draws(values, density.unconstrain(values), chains, stats, divergences)


def evaluate(
    density: Density, target: Target, rows: Array, draws: Draws
) -> tuple[Points, Draws, list[Finding]]:
    """The target at the draws' ``rows``. Impossible draws give way to their neighbours."""
    discrete, limits = list(target.ranges), np.array(list(target.ranges.values())).reshape(-1, 2)
    valid = np.isfinite(rows)
    valid[:, discrete] = (rows[:, discrete] >= limits[:, 0]) & (rows[:, discrete] <= limits[:, 1])
    kept = np.flatnonzero(valid.all(axis=1))
    points = target.at_rows(rows[kept])
    possible = np.flatnonzero(np.isfinite(points.log_density))
    if len(possible) == len(rows):
        return points, draws, list(_sampler_findings(density, draws, points))

    names = [slot.name for slot in density.slots if not valid[:, slot.slice].all()]
    count = f"{len(rows) - len(possible):,} of the {len(rows):,} draws"
    see = f" See {', '.join(names)}." if names else ""
    problem = f"{count} are impossible under this model, or so near a bound that they round to it."
    if not len(possible):
        raise InputError(f"{problem}{see} Give draws of this model with its present data.")
    neighbours = possible[np.searchsorted(kept[possible][:-1], np.arange(len(rows)))]
    values = {name: x[kept[neighbours]] for name, x in draws.values.items()}
    stats = {name: x[kept[neighbours]] for name, x in draws.stats.items()}
    mended = draws._replace(values=values, rows=draws.rows[kept[neighbours]], stats=stats)
    points = points.take(neighbours)
    if not _only_rounded(density, draws, mended, kept[neighbours] != np.arange(len(rows))):
        return points, mended, [Finding(problem + see)]
    note = f"{count} were rounded onto a bound, and gave way to their neighbours.{see}"
    return (
        points,
        mended,
        [Finding(note, harmless=True), *_sampler_findings(density, mended, points)],
    )


def _only_rounded(density: Density, draws: Draws, mended: Draws, replaced: Array) -> bool:
    """Whether the draws that were replaced are few, on the support's edge, and hide no mass."""
    if replaced.mean() > _MOST_ROUNDED:
        return False
    inside = {}
    for name, x in draws.values.items():
        edge, neighbour = x[replaced].astype(float), mended.values[name][replaced]
        step = _NUDGE * np.abs(neighbour - edge) + np.abs(
            np.spacing(edge)
        )  # never lost to rounding
        inside[name] = edge + np.sign(neighbour - edge) * step if x.dtype.kind == "f" else edge
    with np.errstate(all="ignore"):
        near = density.unconstrain(inside)
        at_bound = ~np.isfinite(draws.rows[replaced])
        beyond = np.where(at_bound, np.sign(near) * _UNDERFLOW, near)
        at_edge, at_neighbour, further = map(
            density.log_density, (near, mended.rows[replaced], beyond)
        )
    # If the edge does hold mass, the estimator must be able to integrate past it.
    hides_nothing = (at_edge < at_neighbour - _NEGLIGIBLE) | np.isfinite(further)
    return bool(np.all(np.isfinite(at_edge) & hides_nothing))


def _sampler_findings(density: Density, draws: Draws, points: Points) -> Iterator[Finding]:
    """What the statistics of a NUTS run add. Those of a compound step are from mid-sweep."""
    stats = draws.stats
    if draws.divergences:
        yield Finding(
            f"{draws.divergences:,} of the draws ended in a divergence. If that is at a narrow "
            "neck which the proposal did not enter either, its mass is missing from the estimate.",
            harmless=True,
        )
    recorded = stats.get("lp", stats.get("logp"))
    if (
        recorded is None
        or "diverging" not in stats
        or _OTHER_STEPS & set(stats)
        or len(points.states)
    ):
        return
    found = density.log_density(draws.rows[::_COMPARED_STEP])
    # Some samplers record the negative, and a constant makes no difference to the posterior.
    gaps = (recorded[::_COMPARED_STEP] + sign * found for sign in (-1, 1))
    tolerance = 1e-3 + 1e-6 * np.median(np.abs(found))
    excess = min(np.ptp(np.quantile(gap, [0.25, 0.75])) for gap in gaps) - tolerance
    if excess > 0 and excess > 10 * density.rounding(draws.rows[0]):
        yield Finding(
            "The log density that the sampler recorded is not this model's, so the draws are of "
            "another model or from before pm.set_data. Sample again."
        )

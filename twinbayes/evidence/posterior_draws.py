"""Read a sampler's output, and check that it can be of this model."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from twinbayes._integrate import Target
from twinbayes._numerics.chains import effective_size, r_hat
from twinbayes._numerics.weights import resample
from twinbayes._pymc import Density
from twinbayes._pymc.integral import ModelIntegral
from twinbayes.values import Array, InputError, Point
from twinbayes.values.draws import as_tree
from twinbayes.values.findings import Finding

_FEWEST_DRAWS = 20  # in a chain
_MOST_DRAWS = 20_000  # in all: more would cost time and add little
_MOST_VALUES = 2**24
_CHECKED_OPERATIONS, _FEWEST_CHECKED = 2**26, 64  # draws at which the density is evaluated
_MOST_COMPARED = 256  # coordinates
_MOST_R_HAT, _FEWEST_EFFECTIVE = 1.05, 100
_MOST_MISMATCH = 6.0  # standard errors, for the worst of some hundreds of means
_MOST_ROUNDED = 0.01  # a larger share on the bounds would distort the draws
_NUDGE = 1e-12  # of the way to a neighbour, or else one float: too little to mend a wrong draw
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
    tree = as_tree(idata)
    posterior = tree["posterior"].to_dataset()
    chains, length = posterior.sizes["chain"], posterior.sizes["draw"]
    declared = density.constrain(density.initial_point(jitter=0)[None], deterministics=False)
    most = min(_MOST_DRAWS, _MOST_VALUES // max(density.size, 1))
    step = max(1, min(-(-chains * length // most), length // _FEWEST_DRAWS))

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


def possible(
    density: Density, target: Target, draws: Draws, most: float
) -> tuple[Draws, list[Finding]]:
    """The draws, with any impossible ones replaced by their neighbours.

    The ``target`` is evaluated at ``most`` of them, and at fewer if it is costly.
    """
    rows = draws.rows
    valid = np.isfinite(rows) & (target.on_lattice(rows) == rows)
    usable = valid.all(axis=1)
    most = min(most, max(_CHECKED_OPERATIONS / target.cost, _FEWEST_CHECKED))
    checked = np.flatnonzero(usable)[:: math.ceil(len(rows) / most)]
    values = target.log_density(rows[checked])
    usable[checked] = np.isfinite(values)
    findings = list(_sampler_findings(density, draws, checked, values))
    if usable.all():
        return draws, findings

    kept = np.flatnonzero(usable)
    names = [slot.name for slot in density.slots if not valid[:, slot.slice].all()]
    count = f"{len(rows) - len(kept):,} of the {len(rows):,} draws"
    see = f" See {', '.join(names)}." if names else ""
    problem = f"{count} are impossible under this model, or so near a bound that they round to it."
    if not np.isfinite(values).any():
        raise InputError(f"{problem}{see} Give draws of this model with its present data.")
    neighbours = kept[np.searchsorted(kept[:-1], np.arange(len(rows)))]
    mended = draws._replace(
        values={name: x[neighbours] for name, x in draws.values.items()}, rows=rows[neighbours]
    )
    if not _only_rounded(density, draws, mended, ~usable):
        return mended, [Finding(problem + see)]
    note = f"{count} were rounded onto a bound, and gave way to their neighbours.{see}"
    return mended, [Finding(note, harmless=True), *findings]


def agreement(integral: ModelIntegral, draws: Draws) -> tuple[dict[str, float], list[Finding]]:
    """How well the draws agree with the weighted points, in each coordinate and its square.

    The estimate does not rest on the draws. But chains that have converged, to something else, say
    that this is not the model that the user fitted.
    """
    model, sample = integral.model, integral.sample
    some = slice(None, None, -(-model.target.size // _MOST_COMPARED))
    theirs, ours = (model.points(x)[:, some] for x in (draws.rows, sample.points))
    low, centre, high = np.quantile(
        ours[resample(sample.weights, 512, np.random.default_rng(0))], [0.16, 0.5, 0.84], axis=0
    )

    def summaries(points: Array) -> Array:
        z = np.clip((points - centre) / np.where(high > low, (high - low) / 2, 1), -3, 3)
        return np.hstack([z, z**2])

    traces, ours = summaries(theirs).T.reshape(2 * len(centre), draws.chains, -1), summaries(ours)
    mean, sizes = sample.weights @ ours, effective_size(traces)
    gaps, squares = np.abs(traces.mean(axis=(1, 2)) - mean), (ours - mean) ** 2
    # A rare state that both happened to miss has a variance near its mean, which is the gap.
    spread = np.fmax(
        np.maximum(traces.var(axis=(1, 2)), sample.weights @ squares), np.minimum(gaps, 0.1)
    )
    errors = np.sqrt(spread / sizes + 2 * sample.weights**2 @ squares + 1e-300)
    r, worth, mismatch = r_hat(traces).max(), sizes.min(), (gaps / errors).max()
    figures = {"r_hat": float(r), "effective_draws": float(worth), "mismatch": float(mismatch)}
    unaffected = "The evidence does not rest on them, but any other summary of these draws does."
    if not (r <= _MOST_R_HAT and worth >= _FEWEST_EFFECTIVE):
        message = (
            f"The chains have not converged (R-hat {r:.3f}, effective sample size {worth:.0f})."
        )
        return figures, [Finding(f"{message} {unaffected}", harmless=True)]
    if mismatch <= _MOST_MISMATCH or not integral.estimate.reliable:
        return figures, []
    if draws.divergences or integral.several_modes:
        cause = "diverged" if draws.divergences else "do not visit the modes in proportion"
        return figures, [Finding(f"The draws {cause}, and misplace some mass. {unaffected}", True)]
    message = (
        f"The draws do not follow this model's posterior: a mean or a spread is {mismatch:.0f} "
        "standard errors off. They are of another model or other data, or the sampler is biased. "
        "Sample again, or leave the draws out."
    )
    return figures, [Finding(message)]


def _only_rounded(density: Density, draws: Draws, mended: Draws, replaced: Array) -> bool:
    """Whether the draws that were replaced are few, on the support's edge, and hide no mass."""
    if replaced.mean() > _MOST_ROUNDED:
        return False
    inside = {}
    for name, x in draws.values.items():
        edge, neighbour = x[replaced].astype(float), mended.values[name][replaced]
        step = np.maximum(_NUDGE * np.abs(neighbour - edge), np.abs(np.spacing(edge)))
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


def _sampler_findings(
    density: Density, draws: Draws, checked: Array, found: Array
) -> Iterator[Finding]:
    """Whether NUTS recorded the log densities that were ``found`` at the ``checked`` draws.

    The statistics of a compound step are from mid-sweep.
    """
    stats = draws.stats
    recorded = stats.get("lp", stats.get("logp"))
    compound = _OTHER_STEPS & set(stats) or density.discrete.any()
    checked, found = checked[np.isfinite(found)], found[np.isfinite(found)]
    if recorded is None or "diverging" not in stats or compound or not checked.size:
        return
    # Some samplers record the negative, and a constant makes no difference to the posterior.
    gaps = (recorded[checked] + sign * found for sign in (-1, 1))
    tolerance = 1e-3 + 1e-6 * np.median(np.abs(found))
    excess = min(np.ptp(np.quantile(gap, [0.25, 0.75])) for gap in gaps) - tolerance
    if excess > 0 and excess > 10 * density.rounding(draws.rows[checked[0]]):
        yield Finding(
            "The log density that the sampler recorded is not this model's, so the draws are of "
            "another model or from before pm.set_data. Sample again."
        )

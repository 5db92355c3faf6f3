"""Tests of how the elements vary together, which their marginals cannot show.

Each compares the mean of a bounded function of whole draws with its mean over exact draws:

- products of the elements' ranks, for a wrong correlation;
- products of their second scores, and of three ranks, for dependence that is not linear;
- the rank of the log density, which sums over every element however many there are;
- the distance to the nearest other draw, which shrinks if the draws keep to part of the support.

The leading elements are whitened first, so that a thin direction of the posterior counts as much
as a wide one. Ranks among exact draws keep every statistic bounded, however heavy the tails.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from twinbayes._verdict import chains, scores
from twinbayes._verdict.joint import JointDensity
from twinbayes._verdict.scores import LEAST_ESS, SUSPECTS, Allowance, Test
from twinbayes._verdict.variables import Variable, telling_columns
from twinbayes._verdict.wording import listed
from twinbayes.values import Array, Point

_EXACT_DRAWS = 12_000
_FITTING_SHARE = 0.2  # of the exact points; any others look too wide beside a whitening's own
# The most elements that each statistic takes, since their costs grow as different powers.
_PAIRED, _WHITENED, _TRIPLED, _NEIGHBOURED = 1024, 100, 32, 8
_EVALUATED = 2000  # draws on each side, at which the log density or a distance is found
_ROUNDING_MARGIN = 300  # times the precision: ample to hide rounding, and far below any real width
_PRINTING_MARGIN = 5  # times the printed step, which then adds under 1% to the variance
_MOST_UNDEFINED, _FINEST_NATS = 0.01, 0.01  # of the log densities at the draws
_VISIBLE, _STRONG, _ABSENT = 0.05, 0.4, 0.15  # correlations; chance stays under the last


class Dependence(NamedTuple):
    """What the tests found.

    Attributes
    ----------
    linear, nonlinear
        The tests, each corrected for the statistics of its own kind.
    r_hat, r_hat_at
        The largest R-hat of a product, and which product that is.
    lost
        A strong correlation that the draws lack altogether, as a clause; or "".
    """

    linear: Sequence[Test] = ()
    nonlinear: Sequence[Test] = ()
    r_hat: float = 1.0
    r_hat_at: str = ""
    lost: str = ""


@dataclass(frozen=True)
class _TwoSamples:
    """Compares series of the draws, (chain, draw, statistic), with those of the exact draws.

    ``sources`` numbers the points that the exact draws were taken from. A reference may draw from
    a pool of weighted points, whose copies share one error.
    """

    variable: Variable
    sources: Array
    allowance: Allowance

    def z(self, sampled: Array, exact: Array, unmixed: Array | bool = False) -> tuple[Array, Array]:
        """Each statistic's difference in standard errors, and its ESS."""
        allowance, sources = self.allowance, self.sources[: len(exact)]
        ess = allowance.held(self.variable.ess_of(sampled, len(sampled)))
        ess = np.where(unmixed, np.maximum(ess, LEAST_ESS), ess)
        mean = exact.mean(axis=0, dtype=float)
        variance = np.maximum(exact.var(axis=0), sampled.var(axis=(0, 1)))
        by_source = [np.sum(np.bincount(sources, column) ** 2) for column in (exact - mean).T]
        pool = max(1 / allowance.effective_draws / (1 - _FITTING_SHARE), 4 * allowance.error**2)
        of_exact = np.maximum(
            np.divide(by_source, len(exact) ** 2), variance * (1 / len(exact) + pool)
        )
        gaps = sampled.mean(axis=(0, 1), dtype=float) - mean
        return np.nan_to_num(gaps / np.sqrt(variance / ess + of_exact)), ess


def examine(joint: JointDensity, allowance: Allowance, rng: np.random.Generator) -> Dependence:
    """No tests if there is one element, or the reference cannot draw."""
    variables, chosen = _chosen(joint.variables, rng)
    if sum(map(len, chosen)) < 2 or joint.reference.sample is None:
        return Dependence()
    pairs = list(zip(variables, chosen, strict=True))
    exact, sources, whole = _exact_draws(joint, variables, chosen, rng)
    fits = (rng.random(sources.max() + 1) < _FITTING_SHARE)[sources]
    spread = exact[fits].std(axis=0) if fits.any() else np.zeros(exact.shape[1])
    varies = (spread > 0) & (spread < np.inf) & (np.ptp(exact, axis=0) > 0)
    if varies.sum() < 2:
        return Dependence()
    names = np.array([v.names[j] for v, some in pairs for j in some], dtype=object)[varies]
    draws = np.concatenate([v.columns[..., some] for v, some in pairs], -1, dtype=float)[
        ..., varies
    ]
    exact = exact[:, varies]

    noise = _rounding_noise(pairs, varies, exact[fits])
    whitened = min(_WHITENED, np.unique(sources[fits]).size // 4)
    whiten = _whitening(exact[fits], noise, whitened, rng)
    exact_ranks, ranks = _ranks(whiten(exact[~fits]), whiten(draws))
    samples = _TwoSamples(variables[0], sources[~fits], allowance.for_detail(variables[0].count))

    def correlation(first: int, second: int) -> tuple[float, float]:
        found, right = (_correlations(x[..., [first, second]])[0, 1] for x in (draws, exact))
        return found, right

    found = list(_product_tests(samples, ranks, exact_ranks, names, correlation))
    linear, *nonlinear = (test for test, _, _ in found)
    nonlinear += _neighbour_test(samples, ranks, exact_ranks, draws[..., 0], names)
    if joint.known:
        kept = ~fits[: len(next(iter(whole.values())))]
        nonlinear += _density_test(
            samples, joint, {name: x[kept] for name, x in whole.items()}, rng
        )
    _, r_hat, at = max(found, key=lambda item: item[1])
    lost = _lost_correlation(draws[..., :_WHITENED], exact[:, :_WHITENED], names)
    return Dependence([linear], nonlinear, r_hat, at, lost)


def _chosen(
    variables: Sequence[Variable], rng: np.random.Generator
) -> tuple[list[Variable], list[Array]]:
    """The smallest variables first, as those are the population's; of large ones, some elements."""
    ordered, chosen, room = sorted(variables, key=lambda v: len(v.names)), [], _PAIRED
    for place, variable in enumerate(ordered):
        columns = np.flatnonzero(~variable.fixed)
        share = min(columns.size, room // (len(ordered) - place))
        chosen.append(np.sort(rng.choice(columns, share, replace=False)))
        room -= share
    return ordered, chosen


def _exact_draws(
    joint: JointDensity,
    variables: Sequence[Variable],
    chosen: Sequence[Array],
    rng: np.random.Generator,
) -> tuple[Array, Array, Point]:
    """Their chosen columns, a number that only copies share, and the first few of them whole."""
    batches = 1 + _EXACT_DRAWS * sum(len(variable.names) for variable in variables) // 2**23
    size, continuous = _EXACT_DRAWS // batches, [v for v in variables if not v.may_repeat]

    def columns(point: Point, among: Sequence[Variable], some: Sequence[Array]) -> Array:
        parts = (point[v.name].reshape(size, -1)[:, j] for v, j in zip(among, some, strict=True))
        return np.hstack([np.empty((size, 0)), *parts], dtype=float)

    exact, telling, first = [], [], []
    for batch in range(batches):
        point = joint.reference.draw(size, rng)
        exact.append(columns(point, variables, chosen))
        telling.append(columns(point, continuous, telling_columns(continuous)))
        if (wanted := _EVALUATED - batch * size) > 0:
            first.append({name: x[:wanted] for name, x in point.items()})
    # Discrete draws are alike without being copies.
    sources = chains.copies(np.vstack(telling)) if continuous else np.arange(size * batches)
    whole = {name: np.concatenate([part[name] for part in first]) for name in first[0]}
    return np.vstack(exact), sources, whole


def _rounding_noise(pairs: Sequence[tuple[Variable, Array]], varies: Array, exact: Array) -> Array:
    """A simplex has a direction in which only rounding varies, and each sampler rounds in its own
    way. The same faint noise on both sides drowns that, and breaks ties. It is in units of the sd.
    """
    centre, spread = np.abs(exact.mean(axis=0)), exact.std(axis=0)
    owners = [v for v, some in pairs for _ in some]
    owners = [variable for variable, kept in zip(owners, varies, strict=True) if kept]
    precision = max(float(np.finfo(variable.precision).eps) for variable in owners)
    steps = [
        v.printing.step(size) if v.printing and not v.may_repeat else 0.0
        for v, size in zip(owners, centre + spread, strict=True)
    ]
    arithmetic = _ROUNDING_MARGIN * precision * (centre / spread + np.sqrt(len(centre)))
    return np.minimum(arithmetic + _PRINTING_MARGIN * np.array(steps) / spread, 0.5)


def _whitening(
    exact: Array, noise: Array, leading: int, rng: np.random.Generator
) -> Callable[[Array], Array]:
    """Of the ``leading`` columns; the rest are only standardised."""
    centre, spread = exact.mean(axis=0), exact.std(axis=0)

    def standardised(x: Array) -> Array:
        return (x - centre) / spread + noise * rng.standard_normal(x.shape, dtype=np.float32)

    _, widths, axes = np.linalg.svd(standardised(exact)[:, :leading], full_matrices=False)

    def whiten(x: Array) -> Array:
        found = standardised(x)
        # Rotating back keeps each whitened coordinate closest to the element it is named for.
        found[..., :leading] = (found[..., :leading] @ axes.T / widths) @ axes
        return found

    return whiten


def _ranks(exact: Array, sampled: Array) -> tuple[Array, Array]:
    """Each value's rank among the exact draws of its column, between 0 and 1."""
    own, among = np.empty(exact.shape[::-1], np.float32), np.empty(sampled.T.shape, np.float32)
    for j, (column, values) in enumerate(zip(exact.T.copy(), sampled.T.copy(), strict=True)):
        order = np.argsort(column)
        own[j, order] = np.arange(len(exact)) + 0.5
        among[j] = np.searchsorted(column[order], values)
    return own.T / len(exact), among.T / len(exact)


def _product_tests(
    samples: _TwoSamples,
    ranks: Array,
    exact_ranks: Array,
    names: Array,
    correlation: Callable[[int, int], tuple[float, float]],
) -> Iterator[tuple[Test, float, str]]:
    """For each kind of product a test, with the largest R-hat and what it is of.

    The features are the first score of each column, then the second of each, and last a constant.
    """
    size, tripled = len(names), min(len(names), _TRIPLED)
    features, exact = _features(ranks), _features(exact_ranks)
    first, second = np.triu_indices(2 * size + 1, 1)
    apart = (first % size != second % size) | (second == 2 * size)
    is_linear = (second < size) | (second == 2 * size)
    kinds = [np.stack([first[x], second[x]], 1) for x in (apart & is_linear, apart & ~is_linear)]
    triples = np.array(list(combinations(range(tripled), 3)), dtype=int).reshape(-1, 3)

    def means(x: Array) -> list[Array]:
        gram, lead = x.T @ x / len(x), x[:, :tripled]
        cube = np.stack([(lead * column[:, None]).T @ lead for column in lead.T]) / len(x)
        return [*(gram[*terms.T] for terms in kinds), cube[*triples.T]]

    right = means(exact)
    gaps, squares = ([np.zeros_like(x) for x in right] for _ in range(2))
    for chain in features:
        for gap, square, found, mean in zip(gaps, squares, means(chain), right, strict=True):
            gap += (found - mean) / len(features)
            square += (found - mean) ** 2 / len(features)

    for terms, gap, square in zip([*kinds, triples], gaps, squares, strict=True):
        if not len(terms):
            continue
        # Those furthest off, and those on which the chains differ most.
        between = _largest(square - gap**2, SUSPECTS // 8)
        suspects = terms[np.union1d(_largest(np.abs(gap), SUSPECTS), between)]
        series = features[..., suspects].prod(axis=-1)
        r_hat = chains.r_hat_of_mean(series)
        unmixed = r_hat > chains.SEPARATED_R_HAT
        z, ess = samples.z(series, exact[:, suspects].prod(axis=-1), unmixed)
        p_values = scores.two_sided(z, ess)
        i = np.lexsort([-np.abs(z), p_values])[0]
        finding = _finding(suspects[i], z[i], names, correlation)
        test = Test(p_values[i] * len(terms), 1, finding, names[suspects[i, 0] % size], abs(z[i]))
        one, others = _factors(suspects[r_hat.argmax()], names)
        yield test, float(r_hat.max()), f"the dependence of {one} on {others}"


def _factors(term: Array, names: Array) -> tuple[str, str]:
    """The first element of a product, and the others. A whitened one holds a little of all."""
    one, *others = (names[k % len(names)] for k in term if k < 2 * len(names))
    return one, listed(others or ["the other variables"])


def _features(ranks: Array) -> Array:
    linear = np.float32(np.sqrt(12)) * (ranks - np.float32(0.5))
    quadratic = np.float32(np.sqrt(1.25)) * (linear**2 - 1)
    return np.concatenate([linear, quadratic, np.ones_like(ranks[..., :1])], axis=-1)


def _largest(values: Array, count: int) -> Array:
    return np.argpartition(-values, min(count, len(values)) - 1)[:count]


def _finding(
    term: Array, z: float, names: Array, correlation: Callable[[int, int], tuple[float, float]]
) -> str:
    size = len(names)
    text = "{} varies wrongly with {} (z = {:+.1f})".format(*_factors(term, names), z)
    if term[1] == 2 * size:
        aspect = scores.aspect(z * (np.arange(2) == term[0] // size))[0]
        return f"{text}: given them, its draws {aspect}"
    if len(term) > 2 or term[1] >= size:
        return f"{text}, in a way that is not linear"
    found, right = correlation(*term)
    visible = abs(found - right) > _VISIBLE
    return text + f": their correlation is {found:+.2f} against {right:+.2f}" * bool(visible)


def _neighbour_test(
    samples: _TwoSamples, ranks: Array, exact_ranks: Array, keys: Array, names: Array
) -> list[Test]:
    """The later draws should lie no nearer to the earlier ones than exact draws do.

    Draws with equal ``keys`` may be copies made by resampling, and so are no neighbours.
    """
    half = ranks.shape[1] // 2
    step = max(1, min(len(ranks) * half // _EVALUATED, half // 4))
    early, late = np.s_[:, :half:step], np.s_[:, half::step]
    usable = samples.variable.may_repeat | ~np.isin(keys[early], keys[late])
    earlier = ranks[early][..., :_NEIGHBOURED][usable][: 2 * _EVALUATED]
    if not len(earlier):
        return []

    def distances(x: Array) -> Array:
        x = np.ascontiguousarray(x[..., :_NEIGHBOURED])
        squares = x.reshape(-1, x.shape[-1]) @ (-2 * earlier.T)
        squares += np.sum(earlier**2, axis=1)
        return squares.min(axis=1).reshape(*x.shape[:-1], 1) + np.sum(x**2, -1, keepdims=True)

    exact, sampled = _ranks(distances(exact_ranks[: 2 * _EVALUATED]), distances(ranks[late]))
    (z,), (ess,) = samples.z(sampled, exact)
    which = listed([*names] if len(names) <= _NEIGHBOURED else [names[0], "the other variables"])
    finding = f"the draws of {which} keep to a part of their joint posterior (z = {z:+.1f})"
    return [Test(scores.null_distribution(ess).cdf(z), 1, finding, z=abs(z))]


def _density_test(
    samples: _TwoSamples, joint: JointDensity, exact_draws: Point, rng: np.random.Generator
) -> list[Test]:
    count, length = joint.variables[0].values.shape[:2]
    step = max(1, min(count * length // _EVALUATED, length // 8))
    indices = np.arange(count * length).reshape(count, length)[:, ::step]
    point = {
        name: x.astype(exact_draws[name].dtype) for name, x in joint.at(indices.ravel()).items()
    }
    right, found = joint.statistic(exact_draws), joint.statistic(point)
    if min(np.isfinite(x).mean() for x in (right, found)) < 1 - _MOST_UNDEFINED:
        return []
    # A draw that has rounded onto a bound says nothing, so an exact one stands in for it.
    defined = right[np.isfinite(right)]
    right, found = (
        np.where(np.isfinite(x), x, rng.choice(defined, x.size)) for x in (right, found)
    )
    # In a flat density only the rounding varies, and that must make no ranks.
    resolution = max(_FINEST_NATS, 1e-9 * np.abs(defined).max())
    right, found = (np.rint((x - defined[0]) / resolution) for x in (right, found))
    ordered = np.sort(right)
    exact, sampled = (
        np.add(ordered.searchsorted(x, "left"), ordered.searchsorted(x, "right")) / (2 * len(right))
        for x in (right, found.reshape(indices.shape))
    )
    z, ess = samples.z(scores.smooth_scores(sampled)[..., :2], scores.smooth_scores(exact)[..., :2])
    p_values = scores.two_sided(z, ess)
    aspect, score = scores.aspect(z)
    finding = f"the log densities of the draws {aspect} (z = {score:+.1f})"
    return [Test(len(z) * p_values.min(), 1, finding, z=abs(score))]


def _lost_correlation(draws: Array, exact: Array, names: Array) -> str:
    right, found = np.triu(_correlations(exact), 1), np.triu(_correlations(draws), 1)
    lost = np.abs(right) * (np.abs(found) < _ABSENT)
    i, j = np.unravel_index(lost.argmax(), lost.shape)
    if lost[i, j] < _STRONG:
        return ""
    return (
        f"the correlation of {names[i]} and {names[j]} is {right[i, j]:+.2f}, but is "
        f"{found[i, j]:+.2f} in the draws"
    )


def _correlations(columns: Array) -> Array:
    """Between the columns on the last axis; 0 for one that is constant."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.corrcoef(columns.reshape(-1, columns.shape[-1]), rowvar=False))

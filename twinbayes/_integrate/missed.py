"""Look for mass that a proposal misses. Even weights do not show that there is none.

The outer coordinates are searched on their marginal, which has no funnel to run down. A latent
block is searched at one value of those. Each is searched by ascents, for modes, and along its axes,
for a low plateau or the slab under a spike, which can hold much mass and have no mode.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from twinbayes._integrate import modes, pilot
from twinbayes._integrate.budget import Budget
from twinbayes._integrate.clusters import MOST_CLUSTERS
from twinbayes._integrate.funnels import missed_neck
from twinbayes._integrate.modes import Maxima, Mode
from twinbayes._integrate.proposals.flow import log_normal
from twinbayes._integrate.proposals.latent import Latent
from twinbayes._integrate.target import Target
from twinbayes._integrate.trial import LOG_THIN, Trial
from twinbayes.values import Array

NOTABLE = 1e-4  # a share of the mass; a Laplace approximation can be far too light
_NEGLIGIBLE = 40.0  # nats below a typical draw, at which a maximum cannot matter
_FIRST_STARTS, _MOST_STARTS = 512, 4096
_OUTLYING = 4  # draws that are searched from
_MOST_LIGHT = 6  # modes in a row that have no weight, after which the lower are taken to have none
_UNDERCOUNT = 4  # a search meets only some of the light modes and stretches, and only part of each
_RUGGED = 0.05  # the chance that the next ascent finds a new maximum
_NEAREST, _NEAREST_LATENT, _FURTHEST = 3.0, 20.0, 1e5  # in sds
_MOST_CENTRES, _MOST_AXES, _PLACES = 3, 32, 32
_DEEPEST_VALLEY = 200.0  # nats; beyond one, a line would only find the formulas breaking down
_DRAWS, _MOST_MOVES = 256, 8


class Missed(NamedTuple):
    """What a search found.

    Attributes
    ----------
    draws
        Rough draws of each region that needs a flow of its own, where they could be afforded.
    places, mass
        A point in each region, and the share of the mass that they and any lighter ones hold.
    unseen
        The chance that one more ascent finds a new maximum, if the search seldom finds the highest.
    suspect
        Whether an ascent ended where the proposal is thin, as one down a funnel does.
    neck
        Whether the region adjoins the known ones, with no valley between.
    """

    draws: list[Array]
    places: Array
    mass: float
    unseen: float = 0.0
    suspect: bool = False
    neck: bool = False


def missed_mass(
    trial: Trial, draws: Array, starts: Array, budget: Budget, rng: np.random.Generator
) -> Missed:
    """Given rough ``draws`` of what is known. The search also sets out from the ``starts``."""
    missed = missed_modes(trial, draws, starts, budget, rng)
    if missed.draws:
        return missed
    # A further flow makes the fit rougher, so a light neck is better left to the error.
    least = max(10 * NOTABLE, trial.reach(budget) / 2)
    allowed = budget.share(1 / 2, 2 / 3 if missed.suspect else 1 / 8, 2**14)
    neck, mass = missed_neck(trial, draws, least, allowed, budget, rng)
    if len(neck) > _DRAWS / 2:
        missed = missed._replace(draws=[neck], places=neck[:1], neck=True)
    return missed._replace(mass=missed.mass + mass)


def missed_modes(
    trial: Trial, draws: Array, starts: Array, budget: Budget, rng: np.random.Generator
) -> Missed:
    """The same, but for the necks of funnels."""
    conditional = trial.sampler.conditional
    if isinstance(conditional, Latent):
        draw = draws[len(draws) // 2]
        if len(shifts := _in_the_block(conditional, draw, starts, budget, rng)):
            # With draws of the other place, the block is chosen anew, and spans it or shrinks.
            moved = draws[:: -(-len(draws) // _DRAWS)].copy()
            moved[:, conditional.latent] += shifts[np.arange(len(moved)) % len(shifts)]
            return Missed([moved], moved[:1], 1.0)
    if not conditional.outer.size:
        return Missed([], draws[:0], 0.0)
    return _OuterSearch(trial, draws, budget, rng).missed(starts[:, conditional.outer])


class _OuterSearch:
    def __init__(
        self, trial: Trial, draws: Array, budget: Budget, rng: np.random.Generator
    ) -> None:
        self._trial, self._budget, self._rng = trial, budget, rng
        self._sampler, self._marginal = trial.sampler, trial.sampler.conditional.marginal
        self._draws, self._suspect = draws[:, trial.sampler.conditional.outer], False
        weighing = trial.points_wanted(budget) * trial.price
        self._allowed = budget.spent + budget.share(8, 1 / 8, max(2**14, weighing / 4))
        # Laplace's marginal is good to search on, but may be biased by many nats. Masses are taken
        # from the sampler's own ratios, which are not.
        self._measured, conditional = self._marginal, trial.sampler.conditional
        if isinstance(conditional, Latent) and not conditional.laplace.quadratic:
            self._measured = replace(
                self._marginal,
                function=None,
                values=lambda outer: trial.sampler.complete(outer, rng).log_ratios,
                price=trial.price,
            )
        count = int(np.clip(budget.share(1 / 64, 1 / 128, 2**10) / self._marginal.price, 2, 32))
        some = self._draws[np.linspace(0, len(draws) - 1, count).astype(int)]
        values = np.fmax(self._marginal.log_density(some), -np.inf)
        self._typical, self._lowest = np.median(values), np.quantile(values, 0.1, method="lower")
        self._log_integral = trial.log_integral
        if copies := trial.sampler.target.copies:  # the marginal is that of one
            self._log_integral -= max(copies.log_count(draws[:16]).max(), 0)
        # Annealing reaches well beyond its proposal, and so do the draws.
        self._thin = LOG_THIN
        if self._sampler.outer_schedule:
            excess = values - self._log_integral - self._sampler.mixture.log_density(some)[0]
            self._thin += max(excess.max(), 0)

    def missed(self, starts: Array) -> Missed:
        marginal, budget = self._marginal, self._budget
        price = modes.search_price(marginal)
        # In one or two dimensions an ascent takes only a few steps.
        few = max(4 // max(marginal.dimension, 1), 1)
        count = int(min(budget.share(few / 16, 1 / 20, 2**12) / price, few * _FIRST_STARTS / 4))
        # A few draws may be all that shows of a mode that the chains seldom visit.
        outlying = np.argsort(self._sampler.mixture.log_density(self._draws)[0])[:_OUTLYING]
        starts = np.vstack([self._draws[outlying], starts])
        ends = self._folded(modes.maximise(marginal, starts[: int(self._left / price / 2)]))
        found: list[Mode] = []
        light = unseen = 0.0
        # Most ascents take far fewer steps than they may, which leaves room for more.
        enough, searched = budget.spent + count * price / 2, 0
        while True:
            if count:
                new = modes.search(marginal, marginal.scattered(count, self._rng), self._rng)
                ends, searched = ends.joined(self._folded(new)), searched + count
                if searched < _FIRST_STARTS / 16 and budget.spent < enough:
                    continue
            known = len(found)
            light += self._weigh(ends, found)
            unseen, reached = self._good_turing(ends)
            count *= 4
            settled = len(found) == known and unseen < _RUGGED
            affordable = 0 < count <= min(_MOST_STARTS, self._left / price / 2)
            if settled or not affordable or len(found) > MOST_CLUSTERS:
                break
        draws, places = self._draws_of(found), [mode.centre for mode in found]
        mass = _UNDERCOUNT * min(light, 1) + sum(np.exp(mode.log_mass) for mode in found)
        for own, share in () if found else self._heaviest():
            stretch, more = self._along_the_axes(own, share)
            mass += _UNDERCOUNT * more
            if len(stretch):
                draws, places = [stretch], [stretch[0]]
                break
        return Missed(
            [self._completed(x) for x in draws],
            self._completed(np.reshape(places, (-1, marginal.size))),
            float(mass),
            unseen=unseen if unseen > max(_RUGGED, 10 * reached) else 0.0,
            suspect=self._suspect,
        )

    @property
    def _left(self) -> float:
        return self._allowed - self._budget.spent

    def _is_thin(self, outer: Array, values: Array) -> Array:
        log_q = self._sampler.mixture.log_density(outer)[0]
        return values - log_q > self._log_integral + self._thin

    def _completed(self, outer: Array) -> Array:
        if not len(outer):
            return np.empty((0, self._sampler.target.size))
        return self._sampler.conditional.complete(outer, self._rng).points

    def _folded(self, ends: Maxima) -> Maxima:
        if not (self._sampler.target.copies and len(ends.points)):
            return ends
        points = self._sampler.target.copies.fold(self._completed(ends.points))
        return ends._replace(points=points[:, self._sampler.conditional.outer])

    def _suspects(self, ends: Maxima) -> Array:
        """Which ends are high enough to matter, and get too few points."""
        high = ends.values > self._lowest - _NEGLIGIBLE - self._marginal.size
        if high.any():
            values = ends.values[high]
            if self._measured is not self._marginal:
                values = self._measured.log_density(ends.points[high])
            high[high] = self._is_thin(ends.points[high], values)
        return high

    def _weigh(self, ends: Maxima, found: list[Mode]) -> float:
        """Add the notable modes to ``found``, with their log shares. Returns the others' share."""
        marginal, left = self._marginal, ends.take(self._suspects(ends))
        left, self._suspect = left.take(np.argsort(-left.values)), len(left.values) > 0
        for mode in found:
            left = left.take(~mode.holds(marginal, left.points))
        light, in_a_row = 0.0, 0
        least = min(NOTABLE, max(self._trial.error / 16, NOTABLE / 100))
        while len(left.points) and in_a_row < _MOST_LIGHT and len(found) <= MOST_CLUSTERS:
            (top, value, _), left = left.take(0), left.take(slice(1, None))
            # The highest is worth more than the search may spend: unweighed, it could be a doubt.
            allowed = self._left if in_a_row else max(self._left, self._budget.left / 3)
            if modes.laplace_price(marginal) + 64 * marginal.price > allowed:
                return light + (0.0 if in_a_row else self._unweighed(top, float(value)))
            in_a_row += 1
            if marginal.lost_to_rounding(top):
                continue
            mode = modes.laplace(marginal, top)
            if mode.log_mass == -np.inf or any(
                x.holds(marginal, mode.centre[None])[0] and mode.holds(marginal, x.centre[None])[0]
                for x in found
            ):
                continue
            left = left.take(~mode.holds(marginal, left.points))
            # Only the part that is thin is missed: a proposal may be thin at the very top alone.
            z = self._rng.standard_normal((64, marginal.dimension))
            values = np.fmax(
                self._measured.log_density(points := mode.points(marginal, z)), -np.inf
            )
            log_ratios = values - log_normal(z.T) + np.linalg.slogdet(mode.root).logabsdet
            thin = self._is_thin(points, values) & (values < np.inf)
            share = (
                np.exp(np.fmin(log_ratios[thin], mode.log_mass + 3) - self._log_integral).sum() / 64
            )
            if share > least:
                found.append(mode._replace(log_mass=np.log(min(share, 1e100))))
                in_a_row = 0
            else:
                light += share
        return light

    def _unweighed(self, top: Array, value: float) -> float:
        """A maximum that is not weighed may hold any mass, if it is high and beyond a valley."""
        marginal = self._marginal
        nearest = (
            np.abs((self._draws - top) / np.fmax(self._draws.std(axis=0), 1e-300))
            .sum(axis=1)
            .argmin()
        )
        high = value > self._typical - 2 * LOG_THIN
        return float(
            high and modes.parted(marginal.on_paths, top[None], self._draws[nearest, None])[0]
        )

    def _good_turing(self, ends: Maxima) -> tuple[float, float]:
        """The shares of the ascents that found a missed maximum only once, and the highest.

        The first estimates the chance that another ascent finds a new one (Good 1953).
        """
        ends = ends.take(np.flatnonzero(ends.converged)[np.argsort(-ends.values[ends.converged])])
        suspects = self._suspects(ends)
        if len(ends.values) < 16:
            return 0.0, 1.0
        labels = np.cumulative_sum(-np.diff(ends.values) > 1e-3, include_initial=True)
        counts = np.bincount(labels)
        reached = counts[labels[~suspects][0]] if (~suspects).any() else 0
        return float(np.mean(suspects & (counts[labels] == 1))), reached / len(labels)

    def _draws_of(self, found: list[Mode]) -> list[Array]:
        """By short chains from each Laplace approximation, or else from that itself."""
        marginal, rng = self._marginal, self._rng
        if not found or len(found) > MOST_CLUSTERS:
            return []
        length = max(_DRAWS, 4 * marginal.dimension) // 4
        draws = [
            x.points(marginal, rng.standard_normal((4 * length, marginal.dimension))) for x in found
        ]
        if 4 * len(found) * pilot.evaluations(marginal, length) > self._budget.share(
            4, 1 / 4, 2**15
        ):
            return draws if 16 * length * len(found) * marginal.price < self._budget.left else []
        starts = np.repeat([mode.centre for mode in found], 4, axis=0)
        roots = np.repeat([mode.root for mode in found], 4, axis=0)
        chains = pilot.run_chains(marginal, starts, length, rng, roots)
        moved = chains.reshape(len(found), -1, marginal.size)
        # Chains that leave for a heavier mode, or are stuck, show nothing of this one.
        near = (
            np.abs(np.median(x, axis=0) - y.mean(axis=0))[marginal.continuous]
            / y.std(axis=0)[marginal.continuous]
            for x, y in zip(moved, draws, strict=True)
        )
        alike = (
            np.abs(np.log(x.std(axis=0) / y.std(axis=0)))[marginal.continuous]
            for x, y in zip(moved, draws, strict=True)
        )
        return [
            x if np.all(a < 6) and np.all(b < 2) else y
            for x, y, a, b in zip(moved, draws, near, alike, strict=True)
        ]

    def _heaviest(self) -> list[tuple[Array, float]]:
        """The draws and the mass of each of the heaviest flows, if it has enough draws."""
        mixture = self._sampler.mixture
        owners = mixture.responsibilities(self._draws).argmax(axis=0)
        heaviest = np.argsort(-mixture.masses)[:_MOST_CENTRES]
        parts = ((self._draws[owners == k], mixture.masses[k]) for k in heaviest)
        return [(own, mass) for own, mass in parts if len(own) >= _PLACES]

    def _along_the_axes(self, draws: Array, mass: float) -> tuple[Array, float]:
        """From a mode of that ``mass``: draws of the heaviest stretch missed, and its share."""
        marginal, rng = self._measured, self._rng
        low, centre, high = np.quantile(draws, [0.16, 0.5, 0.84], axis=0, method="nearest")
        spread = np.where(high > low, (high - low) / 2, 1)
        spread[marginal.discrete] = 0
        count = min(self._budget.share(1 / 32, 1 / 32, 2**11), self._left) / (
            2 * _PLACES * marginal.price
        )
        axes = rng.permutation(marginal.continuous)[: int(min(count, _MOST_AXES))]
        if not axes.size:
            return draws[:0], 0.0
        # Between two modes the median may be no typical point.
        distances = np.abs((draws - centre) / np.fmax(spread, 1e-300)).clip(max=1e6).sum(axis=1)
        nearest = draws[distances.argmin()]
        centre = max(
            centre, nearest, key=lambda x: np.fmax(marginal.log_density(x[None])[0], -np.inf)
        )
        steps = (axes[:, None] == np.arange(marginal.size)) * spread
        step, distances, masses = _missed_stretch(marginal, self._is_thin, centre, steps, _NEAREST)
        share = float(mass * np.exp(min(logsumexp(masses), 100)))
        if share < 3 * NOTABLE:
            return draws[:0], share
        along = rng.choice(distances, max(_DRAWS, 4 * marginal.size), p=softmax(masses))
        along *= (distances[1] / distances[0]) ** rng.uniform(-1, 1, len(along))
        across = draws[rng.integers(len(draws), size=len(along))]
        return np.where(step == 0, across, centre + along[:, None] * step), share


def _missed_stretch(
    target: Target,
    is_thin: Callable[[Array, Array], Array],
    centre: Array,
    steps: Array,
    nearest: float,
) -> tuple[Array, Array, Array]:
    """The ray with the most missed mass: its step, its distances, and the log share at each.

    A place stands for its part of the ray, and across the ray for as much as the centre does.
    """
    steps, distances = np.vstack([steps, -steps]), np.geomspace(nearest, _FURTHEST, _PLACES)
    rays = centre + distances[:, None] * steps[:, None]
    values = target.log_density(np.vstack([centre, *rays]))
    values = np.where(values < np.inf, values, -np.inf)
    falls = (values[1:] - values[0]).reshape(rays.shape[:2])
    masses = falls + np.log(distances * np.log(distances[1] / distances[0]) / np.sqrt(2 * np.pi))
    missed = (masses > np.log(NOTABLE / 1e3)) & (np.minimum.accumulate(falls, 1) > -_DEEPEST_VALLEY)
    missed &= masses < np.inf
    if missed.any():
        missed[missed] = is_thin(rays[missed], falls[missed] + values[0])
    if target.copies and missed.any():
        missed[missed] = target.copies.log_count(rays[missed]) > -np.inf
    masses[~missed] = -np.inf
    for ray in np.argsort(-logsumexp(masses, axis=1))[:4]:
        if missed[ray].any() and not target.lost_to_rounding(rays[ray, masses[ray].argmax()]):
            return steps[ray], distances, masses[ray]
    return steps[0], distances, np.full(_PLACES, -np.inf)


def _in_the_block(
    latent: Latent, draw: Array, starts: Array, budget: Budget, rng: np.random.Generator
) -> Array:
    """Moves from the block's mode to other mass, at the outer coordinates of the ``draw``."""
    laplace, outer = latent.laplace, draw[None, latent.outer]
    given, size = laplace.given(outer), len(latent.latent)
    if given.unresolved[0]:
        return starts[:0]

    def whole(u: Array) -> Array:
        return laplace.join(outer.repeat(len(u), axis=0), u)

    block = laplace.target.of_positions(
        latent.latent,
        function=lambda u: laplace.evaluate(outer.repeat(len(u), axis=0), u),
        rounding=laplace.target.rounding and (lambda u: laplace.target.rounding(whole(u[None])[0])),
    )
    count = int(min(budget.share(1 / 32, 1 / 32, 2**10) / modes.search_price(block), 64))
    scattered = np.vstack(
        [starts[:count, latent.latent], *([block.scattered(count, rng)] if count else [])]
    )
    ends = modes.search(block, scattered, rng)
    (mode,), (top,) = given.modes, block.log_density(given.modes)
    z = given.take(np.zeros(len(ends.points), int)).whiten(ends.points)
    ends = ends.take(
        (ends.values > top + np.log(NOTABLE))
        & ((np.abs(z).max(axis=1) > _NEAREST) | (ends.values > top + LOG_THIN))
    )
    if laplace.target.copies and len(ends.points):
        ends = ends.take(laplace.target.copies.log_count(whole(ends.points)) > -np.inf)
    ends = ends.take(np.argsort(-ends.values))
    if latent.lattice and len(ends.points):  # its nodes may reach another mode
        log_ratios = latent.log_ratios(np.vstack([draw, whole(ends.points)]), rng)
        ends = ends.take(log_ratios[1:] > log_ratios[0] + LOG_THIN)
    ends = ends.take(np.arange(min(len(ends.points), _MOST_MOVES)))
    if len(ends.points):
        # Between two modes of a group, the centre of its nodes may lie in the valley.
        home = modes.maximise(block, draw[None, latent.latent]).points if latent.lattice else mode
        home = home.ravel() if home.size else mode
        apart = modes.parted(block.log_density, ends.points, home)
        apart |= ends.values > top + LOG_THIN + size / 10
        moves = ends.points[apart] - mode
        if latent.lattice:  # the groups whose rough draws span both modes stay as they are
            grouped = np.arange(size) < len(laplace.groups)
            moves[grouped & (np.abs(moves) < _NEAREST * laplace.spread)] = 0
        if real := [
            i
            for i, x in enumerate(ends.points[apart])
            if moves[i].any() and not block.lost_to_rounding(x)
        ]:
            return moves[real if latent.lattice else real[:1]]

    count = int(min(budget.share(1 / 64, 1 / 64, 2**9) / (2 * _PLACES), 8, size))
    if not count:
        return starts[:0]
    axes = rng.permutation(size)[:count]
    steps = given.take(np.zeros(count, int)).offsets(1.0 * (axes[:, None] == np.arange(size)))

    def is_thin(u: Array, values: Array) -> Array:
        log_ratios = latent.log_ratios(whole(np.vstack([mode, u])), rng)
        return log_ratios[1:] > log_ratios[0] + 2 * LOG_THIN

    step, distances, masses = _missed_stretch(block, is_thin, mode, steps, _NEAREST_LATENT)
    if logsumexp(masses) > np.log(3 * NOTABLE):
        return rng.choice(distances, (_DRAWS, 1), p=softmax(masses)) * step
    return starts[:0]

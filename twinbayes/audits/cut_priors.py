"""Transforms that reach only part of a prior's support.

PyMC keeps such a prior's density as it is, so it integrates to less than 1 and the evidence comes
out too low: by log K! for K ordered values. Default transforms never do this and are not examined.
"""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from twinbayes.density import Density
from twinbayes.runtime.pymc_internals import (
    Ordered,
    _default_transform,
    change_dist_size,
    equal_computations,
    replace_rvs_by_values,
)
from twinbayes.values import Array, Point
from twinbayes.values.findings import Finding

_PROBES = 24
_PRIOR_DRAWS = 2**18


class Cut(NamedTuple):
    """The log of the prior mass that a transform reaches, with its error."""

    log_mass: float
    se: float
    finding: Finding


class _Probes(NamedTuple):
    """Values of one variable, their log prior, and whether the transform can give them."""

    values: Array
    log_prior: Array
    reached: Array


def find_cuts(
    density: Density, draws: Point, skipped: tuple[str, ...], rng: np.random.Generator
) -> list[Cut]:
    """One for each variable, other than those ``skipped``, whose transform cuts its prior."""
    model = density.model
    custom = density.cached("custom transforms", lambda: _with_custom_transforms(model))
    rvs = [model[name] for name in custom if name not in skipped]
    return [cut for rv in rvs if (cut := _Audit(density, rv, draws, rng).cut())]


def _with_custom_transforms(model: pm.Model) -> list[str]:
    def is_default(rv: Variable) -> bool:
        used, default = model.rvs_to_transforms[rv], _default_transform(rv.owner.op, rv)
        if used is default or type(used) is not type(default):
            return used is default
        return equal_computations(*([t.forward(rv, *rv.owner.inputs)] for t in (used, default)))

    with warnings.catch_warnings(action="ignore"):  # a Mixture has said already if it has none
        return [rv.name for rv in model.free_RVs if not is_default(rv)]


class _Audit:
    """One variable's prior and transform, given its parents at a few posterior draws."""

    def __init__(
        self, density: Density, rv: Variable, draws: Point, rng: np.random.Generator
    ) -> None:
        self.density, self.rv, self.rng = density, rv, rng
        self.transform = density.model.rvs_to_transforms[rv]
        chosen = rng.integers(len(draws[rv.name]), size=_PROBES)
        self.draws = [draws[x.name][chosen].astype(x.dtype) for x in density.model.free_RVs]
        self.own = draws[rv.name][chosen].astype(rv.dtype)

    def cut(self) -> Cut | None:
        name = self.rv.name
        values, dimension = self._scattered()
        slot = next(slot for slot in self.density.slots if slot.name == name)
        if math.prod(slot.shape) != dimension:
            return _unknown(name, "changes the dimension of its prior's support")
        if self.transform is None:
            return None
        probes = self._probe(values)
        if probes.reached[np.isfinite(probes.log_prior)].all():
            return None
        mass = self._ordered_mass(probes) or self._interval_mass()
        if mass is None or not np.isfinite(mass).all():
            return _unknown(name, "reaches only part of its prior's support")
        message = (
            f"The prior of {name} was renormalised: its transform reaches only "
            f"{math.exp(mass[0]):.6g} of the mass, so {-mass[0]:.6g} was added."
        )
        return Cut(*mass, Finding(message, harmless=True)) if mass[0] < -1e-12 else None

    def _scattered(self) -> tuple[Array, int]:
        """Values near the draws and far from them, and the dimension of the prior's support."""
        rv, inputs = self.rv, self.rv.owner.inputs

        def graph(value: Variable, step: Variable) -> list[Variable]:
            with warnings.catch_warnings(action="ignore"):
                default = _default_transform(rv.owner.op, rv)
            free = value if default is None else default.forward(value, *inputs)
            noise = step.ravel()[: free.size].reshape(free.shape, ndim=free.ndim)
            if default is None:
                return [value + noise * (1 + pt.abs(value).max()), free.size]
            # Further out than this, a value may round to its bound.
            return [default.backward(free + pt.arcsinh(noise), *inputs), free.size]

        scales = np.geomspace(0.1, 1e4, _PROBES)
        steps = (self.rng.normal(size=self.own.T.shape) * scales).T
        steps[1::2] = -steps[::2]
        values, sizes = self._at_draws("scatter", graph, self.own, steps.astype(rv.dtype))
        return values, int(sizes[0])

    def _probe(self, values: Array) -> _Probes:
        inputs = self.rv.owner.inputs

        def graph(value: Variable) -> list[Variable]:
            back = self.transform.backward(self.transform.forward(value, *inputs), *inputs)
            reached = pt.abs(back - value).max() <= 1e-3 * pt.abs(value).max()
            return [pm.logp(self.rv, value, warn_rvs=False).sum(), reached]

        return _Probes(values, *self._at_draws("probe", graph, values))

    def _ordered_mass(self, probes: _Probes) -> tuple[float, float] | None:
        """If the transform reaches exactly the sorted values, the probability of being sorted."""
        last = getattr(self.transform, "transform_list", [self.transform])[-1]
        if not isinstance(last, Ordered):
            return None
        sign = 1 if last.ascending else -1

        def in_order(values: Array) -> Array:
            return (sign * np.diff(values) > 0).reshape(len(values), -1).all(axis=1)

        ordered = self._probe(sign * np.sort(sign * probes.values))
        shuffled = self._probe(self.rng.permuted(probes.values, axis=-1))
        for tried in (probes, ordered, shuffled):
            if np.any((tried.reached != in_order(tried.values)) & np.isfinite(tried.log_prior)):
                return None
        *rows, length = self.own.shape[1:]
        if all(
            np.allclose(x.log_prior, probes.log_prior, 1e-12, 1e-12) for x in (ordered, shuffled)
        ):
            return -math.prod(rows) * math.lgamma(length + 1), 0.0  # all orders are equally likely
        if set(self.density.model.basic_RVs).intersection(ancestors(self.rv.owner.inputs)):
            return None
        many = change_dist_size(self.rv, _PRIOR_DRAWS, expand=True)
        try:
            hits = in_order(pm.draw(many, random_seed=self.rng, mode="FAST_COMPILE")).sum()
        except NotImplementedError:
            return None
        share = hits / _PRIOR_DRAWS
        return (math.log(share), math.sqrt((1 - share) / hits)) if hits >= 100 else None

    def _interval_mass(self) -> tuple[float, float] | None:
        """For a transform that acts element by element: the mass between its two ends."""
        if self.transform.ndim_supp != 0:
            return None

        def graph(value: Variable) -> list[Variable]:
            far = (pt.full_like(value, end) for end in (-np.inf, np.inf))
            ends = [self.transform.backward(end, *self.rv.owner.inputs) for end in far]
            low, high = (
                pt.switch(pt.isinf(x), pt.log(x > 0), pm.logcdf(self.rv, x, warn_rvs=False))
                for x in (pt.minimum(*ends), pt.maximum(*ends))
            )
            return [(high + pt.log1mexp(low - high)).sum()]

        try:
            (log_masses,) = self._at_draws("interval", graph, self.own)
        except NotImplementedError:
            return None
        # A mass that varies with the parents distorts their posterior; no constant undoes that.
        return (float(log_masses[0]), 0.0) if np.ptp(log_masses) < 1e-9 else None

    def _at_draws(self, name: str, graph: Callable[..., Any], *arguments: Array) -> list[Array]:
        """``graph`` of one row of each argument, with the parents at one draw, row by row."""

        def build() -> tuple[list[Variable], list[Variable]]:
            model = self.density.model
            points = {rv: rv.type() for rv in model.free_RVs}
            inputs = [self.rv.type() for _ in arguments]
            values = {**model.rvs_to_values, **points}
            outputs = replace_rvs_by_values(graph(*inputs), rvs_to_values=values)
            return [*points.values(), *inputs], outputs

        function = self.density.over_data((name, self.rv.name), build)
        rows = [function(*row) for row in zip(*self.draws, *arguments, strict=True)]
        return [np.array(column) for column in zip(*rows, strict=True)]


def _unknown(name: str, what: str) -> Cut:
    message = (
        f"The transform of {name} {what}, and the prior could not be renormalised, so the value "
        "is that of a prior that does not integrate to 1. Give the variable a distribution with "
        "the transform's range as its support, such as a pm.Truncated one."
    )
    return Cut(0.0, 0.0, Finding(message))

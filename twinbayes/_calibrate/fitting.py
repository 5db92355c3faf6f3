"""One replication of a user's model: simulate, fit and rank."""

import inspect
import uuid
from collections.abc import Mapping
from functools import cached_property, update_wrapper
from typing import Any

import numpy as np
import pymc as pm

from twinbayes import sampling
from twinbayes._calibrate.ranks import RANKS, ranks_of_first, with_truth
from twinbayes._calibrate.replication import ModelSettings, Replication
from twinbayes._calibrate.simulator import Simulator
from twinbayes._pymc import pickling
from twinbayes._runtime.quiet import quiet
from twinbayes._verdict import chains
from twinbayes.values import Array, InputError, Point
from twinbayes.values.draws import arrays, conform

_ESS_PER_KEPT_DRAW = 2  # an AR(1) chain so thinned keeps a correlation under 0.02
_LEAST_ESS = 20
_SHORTEST_CHAIN = 8  # from which an ESS can be estimated
_arrived: dict[str, "Fitting"] = {}


class Fitting:
    """Called with a replication's number, in this process or, pickled, in a worker."""

    def __init__(
        self, simulator: Simulator, sampler: str | sampling.Sampler | None, settings: ModelSettings
    ) -> None:
        self._simulator, self._sampler, self._settings = simulator, sampler, settings
        self._token = uuid.uuid4().hex

    def __call__(self, index: int) -> Replication:
        """The same for given settings and index, on whichever worker and in whichever order."""
        rng = np.random.default_rng([self._settings.seed, index])
        try:
            with quiet():
                truth, data = self._simulator.simulate(rng)
                draws = self._fit(truth, data, int(rng.integers(2**32)))
                ess = _least_ess(draws)
                count = int(np.prod(next(iter(draws.values())).shape[:2]))
                kept = int(np.clip(ess / _ESS_PER_KEPT_DRAW, 1, min(count, RANKS - 1)))
                quantities = self._simulator.quantities(data, with_truth(truth, draws, kept))
                ranks = ranks_of_first(quantities, rng)
        except Exception as error:
            first_line = str(error).strip().partition("\n")[0]
            return Replication(index, "error", f"{type(error).__name__}: {first_line}")
        if ess < _LEAST_ESS:
            return Replication(
                index, "inconclusive", f"The effective sample size is {ess:.0f}.", ranks
            )
        return Replication(index, "pass", ranks=ranks)

    def _fit(self, truth: Point, data: Point, seed: int) -> dict[str, Array]:
        sampler, settings = self._sampler, self._settings
        if callable(sampler):
            sampler = _adapted(sampler, truth)
        with self._simulator.observing(data), (model := self._simulator.model):
            tree = sampling.sample(
                model, sampler, draws=settings.draws, chains=settings.chains, seed=seed
            )
        draws = arrays(conform(tree, model.named_vars_to_dims, model.coords))
        for name, value in truth.items():
            if name not in draws:
                raise InputError(f"The sampler returned no draws of {name}.")
            if draws[name].shape[2:] != value.shape or not draws[name].size >= value.size:
                wanted = ", ".join(["chain", "draw", *map(str, value.shape)])
                raise InputError(
                    f"The draws of {name} have shape {draws[name].shape}, not ({wanted})."
                )
            if not np.isfinite(draws[name]).all():
                raise InputError(f"Some draws of {name} are NaN or infinite.")
        return {name: draws[name] for name in truth}

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self._token, self._pickled)

    @cached_property
    def _pickled(self) -> bytes:
        """Once for all jobs."""
        return pickling.dumps(self._simulator.model, self._sampler, self._settings)


def _arrive(token: str, pickled: bytes) -> Fitting:
    """A worker keeps the first copy that it is sent, and with it what it has compiled."""
    if token not in _arrived:
        model, *rest = pickling.loads(pickled)
        _arrived.clear()
        _arrived[token] = Fitting(Simulator(model), *rest)
    return _arrived[token]


def _adapted(sampler: sampling.Sampler, truth: Point) -> sampling.Sampler:
    """The seed may have any name if it comes second, and draws may lack an axis for the chain."""
    signature = inspect.signature(sampler)
    second = [*signature.parameters.values(), None, None][1]
    by_position = (
        second is not None
        and second.default is second.empty
        and second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
        and second.name not in ("draws", "chains")
    )

    def run(model: pm.Model, *, seed: int, draws: int, chains: int) -> Any:
        def chained(*arguments: Any, **settings: Any) -> Any:
            found = sampler(*arguments, **settings)
            if not isinstance(found, dict):
                return found
            own = {name: np.asarray(found[name]) for name in truth if name in found}
            return {
                name: x[None] if x.ndim == truth[name].ndim + 1 else x for name, x in own.items()
            }

        if by_position:
            sizes = {"draws": draws, "chains": chains}
            return chained(model, seed, **{k: x for k, x in sizes.items() if _open(sampler, k)})
        update_wrapper(chained, sampler)
        chained.keywords = getattr(sampler, "keywords", {})  # type: ignore[attr-defined]
        return sampling.sample(model, chained, seed=seed, draws=draws, chains=chains)

    return run


def _open(sampler: sampling.Sampler, name: str) -> bool:
    """Whether the sampler takes this argument, and no ``functools.partial`` has fixed it."""
    return name in inspect.signature(sampler).parameters and name not in getattr(
        sampler, "keywords", {}
    )


def _least_ess(draws: Mapping[str, Array]) -> float:
    """Of any element's location or spread. Very short chains are taken to be independent."""
    count, length = next(iter(draws.values())).shape[:2]
    if length < _SHORTEST_CHAIN:
        return float(_ESS_PER_KEPT_DRAW * count * length)
    series = np.concatenate([x.reshape(count, length, -1) for x in draws.values()], -1, dtype=float)
    folded = np.abs(series - np.median(series, axis=(0, 1)))
    both = np.concatenate([series, folded], axis=-1)
    return float(chains.ess(both, count * length, "bulk").min())

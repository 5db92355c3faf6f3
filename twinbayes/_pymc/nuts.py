"""nutpie's NUTS, run on our compiled density.

``nutpie.compile_pymc_model`` would compile the model a second time, and again for every data set.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np
import nutpie as library
import pyarrow as pa
from numba import types

from twinbayes._pymc.density import Density
from twinbayes._pymc.prior_draws import finite_start
from twinbayes._runtime.pymc_internals import CompiledModel, _lib
from twinbayes._runtime.threads import one_thread, usable_cores
from twinbayes.values import Array, InputError

_STATS = {  # ArviZ's name: nutpie's
    "diverging": "diverging",
    "energy": "energy",
    "lp": "logp",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "reached_max_treedepth": "maxdepth_reached",
}


class StalledError(InputError):
    """nutpie cannot go on from a point with no gradient along some coordinate."""


def flat_draws(
    density: Density,
    *,
    seed: int | None,
    draws: int,
    chains: int,
    tune: int,
    target_accept: float,
    tries: int = 1,
    **settings: Any,
) -> tuple[Array, dict[str, Array]]:
    """Unconstrained draws of a smooth density, as [chain, draw, coordinate], and NUTS's stats.

    Each chain starts from the likeliest of that many ``tries``.
    """
    finite_start(density, 0)  # an error raised here is clearer than one from nutpie's threads
    with one_thread():  # the cores are taken by the chains
        running = library.sample(
            _NutpieModel(None, density, *density.native, tries),
            draws=draws,
            tune=tune,
            chains=chains,
            cores=min(chains, usable_cores()),
            seed=seed,
            target_accept=target_accept,
            progress_bar=False,
            return_raw_trace=True,
            blocking=False,  # when it blocks, nutpie answers Ctrl-C with a shortened trace
            **settings,
        )
        try:
            positions, statistics = running.wait().get_arrow_trace()
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # Rust's, which has no name to import
                raise
            raise StalledError(
                "NUTS drifted to where the density is exactly flat. The posterior may be improper; "
                "give the flat priors proper ones."
            ) from error
    points = _column(positions, "point", draws).reshape(chains, draws, density.size)
    return points, {ours: _column(statistics, theirs, draws) for ours, theirs in _STATS.items()}


def _column(batches: list[Any], name: str, draws: int) -> Array:
    """One column of each chain's Arrow batch, without the warm-up."""
    columns = [pa.array(batch.column(name))[-draws:] for batch in batches]
    flat = [column.flatten() if hasattr(column, "flatten") else column for column in columns]
    return np.stack([column.to_numpy(zero_copy_only=False) for column in flat])


@dataclass(frozen=True)
class _NutpieModel(CompiledModel):  # type: ignore[misc]
    dims: None
    density: Density
    kernel: Any
    constants: Array
    tries: int

    @property
    def n_dim(self) -> int:
        return self.density.size

    def _start(self, seed: int) -> Array:
        rng = np.random.default_rng(seed)
        starts = np.array([finite_start(self.density, rng) for _ in range(self.tries)])
        return starts[self.density.log_density(starts).argmax()]

    def _make_sampler(self, settings: Any, _init: Any, cores: int, *reporting: Any) -> Any:
        size, constants = self.n_dim, self.constants.ctypes.data
        sizes: dict[str, int] = {}
        model = _lib.PyMcModel(
            _lib.LogpFunc(self.kernel.address, constants, self),
            _lib.ExpandFunc(size, size, _copy_point().address, constants, self),
            _lib.PyVariable.new_variables(["point"], ["float64"], [(size,)], sizes, {}),
            size,
            sizes,
            {},
            self._start,
            None,
        )
        return _lib.PySampler.from_pymc(settings, cores, model, *reporting)


@cache
def _copy_point() -> Any:
    """nutpie's hook for what to store of a draw: here, the flat point itself."""
    doubles = types.CPointer(types.double)
    signature = types.int64(types.uint64, types.uint64, doubles, doubles, types.voidptr)

    def copy(size: int, _stored: int, point: Any, out: Any, _constants: Any) -> int:
        for i in range(size):
            out[i] = point[i]
        return 0

    return numba.cfunc(signature)(copy)

"""The data that a model holds now, and whether draws were made with the same."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorType
from scipy import sparse

from twinbayes._normalisation.measure.weights import split
from twinbayes._pymc import Density, graphs
from twinbayes._runtime.pymc_internals import CustomDistRV, CustomSymbolicDistRV
from twinbayes.values import Array, Fingerprint, InputError
from twinbayes.values.fingerprint import Measure


def fingerprint(density: Density) -> Fingerprint | None:
    """Of the observed values. None where the data may be hidden in a Potential."""
    model = density.model
    if model.potentials and not model.observed_RVs:
        return None
    arrays, trials = _observations(density)
    every_trial = np.concatenate([n.ravel() for n in trials]) if trials else None
    found, repeats = Fingerprint.of(*arrays, trials=every_trial), weights(density).values()
    if all(np.all(x == 1) or np.any(x % 1) for x in repeats):
        return found
    return Fingerprint(measure(0, zip(arrays, repeats, strict=True)).atoms, trials=found.trials)


def measure(dimension: int, atoms: Iterable[tuple[Array, Array]]) -> Measure:
    """With point masses at some values, each as often as its weight says."""
    digests = (
        int(count) * Measure.of(0, values[repeats == count]).atoms
        for values, repeats in atoms
        for count in np.unique(np.ceil(repeats))
    )
    return Measure(dimension, sum(digests) % 2**64)


def values(density: Density) -> dict[str, Array]:
    """The data of each observed variable."""
    names = [rv.name for rv in density.model.observed_RVs]
    return dict(zip(names, _observations(density)[0], strict=True))


def weights(density: Density) -> dict[str, Array]:
    """How many times each observed value counts. It is once, unless a ``logp`` weighs its terms."""
    model = density.model

    def of(rv: Variable) -> Variable:
        factor, value = None, rv.type()
        if isinstance(rv.owner.op, CustomDistRV | CustomSymbolicDistRV):
            with graphs.deriving():
                factor, _ = split(pm.logp(rv, value, warn_rvs=False), value, model.basic_RVs)
        return pt.ones(()) if factor is None else factor

    found = density.over_data("weights", lambda: ([], [*map(of, model.observed_RVs)]))()
    pairs = zip(values(density).items(), found, strict=True)
    return {name: np.broadcast_to(factor, data.shape) for (name, data), factor in pairs}


def require_same_data(density: Density, idata: Any) -> None:
    """Refuse draws that come with a record of other data than the model's."""
    if not isinstance(idata, xr.DataTree):
        return
    model = density.model
    held = {
        "observed_data": values(density),
        "constant_data": {x.name: _value(x) for x in _leaves(model) if x in model.data_vars},
    }
    for group, arrays in held.items():
        recorded = idata.children.get(group, xr.DataTree()).to_dataset()
        for name, array in arrays.items():
            if name in recorded and not _same(recorded[name].values, array):
                raise InputError(
                    f"{name} in the model differs from idata.{group}, so the draws are of another "
                    "model or from before pm.set_data; sample again, or set the data back."
                )


def _observations(density: Density) -> tuple[list[Array], list[Array]]:
    """Each observed variable's values, and the numbers of trials behind the binomial ones."""
    model = density.model

    def build() -> tuple[list[Variable], list[Variable]]:
        values = [model.rvs_to_values[rv] for rv in model.observed_RVs]
        trials = [
            n + 0 * value
            for rv, value in zip(model.observed_RVs, values, strict=True)
            if isinstance(rv.owner.op, pm.Binomial | pm.BetaBinomial)
            for n in rv.owner.op.dist_params(rv.owner)[:1]
            if not set(model.basic_RVs).intersection(ancestors([n]))
        ]
        return [], [*values, *trials]

    arrays = density.over_data("observations", build)()
    return arrays[: len(model.observed_RVs)], arrays[len(model.observed_RVs) :]


def _leaves(model: pm.Model) -> list[Variable]:
    """The arrays that the log density depends on; data that only Deterministics use are not."""
    values = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    return [
        x
        for x in ancestors([*model.basic_RVs, *model.potentials, *values])
        if isinstance(x, Constant | SharedVariable) and isinstance(x.type, TensorType)
    ]


def _value(leaf: Variable) -> Array:
    return leaf.data if isinstance(leaf, Constant) else leaf.get_value(borrow=True)


def _same(recorded: Array, held: Array) -> bool:
    """ArviZ stores a scalar as a vector of one, and has no faithful record of a sparse matrix."""
    if sparse.issparse(held):
        return True
    return np.array_equal(np.ravel(recorded), np.ravel(held), equal_nan=True)

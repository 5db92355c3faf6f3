"""The factors of a density that the hyperparameters change.

If only priors change, a point's likelihood is the same at every setting. It is computed once, and
a further setting then costs the same for a million observations as for ten.
"""

from collections.abc import Callable

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable, vectorize_graph

from twinbayes._pymc import Density, graphs
from twinbayes._sensitivity.variants import Variant, reads
from twinbayes.values import Array

type Factors = Callable[[Density, Array], Array]
"""The log of their product under one setting's density, at each flat point."""

_WORTHWHILE = 2000  # operations a point; the factors run on NumPy, which takes a good part of that
_BLOCK_VALUES = 2**20


def changing(variant: Variant) -> Factors | None:
    """None if the whole density is as quick, or if the likelihood changes too."""
    model, density = variant.model, variant.density
    if not (variant.data and density.size and density.cost > _WORTHWHILE):
        return None
    name = ("changing factors", *variant.data)

    def build() -> tuple[list[Variable], list[Variable]]:
        terms = model.logp(model.free_RVs + model.observed_RVs + model.potentials, sum=False)
        changed = [any(reads([term], model[x]) for x in variant.data) for term in terms]
        if any(changed[len(model.free_RVs) :][: len(model.observed_RVs)]) or not any(changed):
            raise NotImplementedError
        total = pt.sum([term.sum() for term, moves in zip(terms, changed, strict=True) if moves])
        values = [model.rvs_to_values[rv] for rv in model.free_RVs]
        batches = [pt.tensor(shape=(None, *x.type.shape), dtype=x.dtype) for x in values]
        replacements = dict(zip(values, batches, strict=True))
        return batches, vectorize_graph([graphs.stabilise(total)], replacements)

    def at_once(density: Density, rows: Array) -> Array:
        values = (
            rows[:, slot.slice].reshape(len(rows), *slot.shape).astype(model[slot.name].dtype)
            for slot in density.slots
        )
        return np.broadcast_to(density.over_data(name, build)(*values)[0], len(rows))

    def evaluate(density: Density, rows: Array) -> Array:
        blocks = np.array_split(rows, 1 + rows.size // _BLOCK_VALUES)
        return np.concatenate([at_once(density, block) for block in blocks])

    try:
        density.over_data(name, build)
    except NotImplementedError:
        return None
    return evaluate

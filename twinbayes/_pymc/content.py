"""What a model consists of, so that a reference is never taken for that of another model."""

from collections.abc import Iterator, Mapping
from typing import Any

import pymc as pm
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from twinbayes._pymc import graphs
from twinbayes._pymc.digests import Digester
from twinbayes._pymc.structure import own_logps
from twinbayes._runtime.pymc_internals import _default_transform
from twinbayes.values.fingerprint import ModelPart


def content_of(model: pm.Model) -> dict[str, ModelPart]:
    """A digest of each variable, Potential and Deterministic, and of each observed array.

    A part counts its parents only by their names, so an edit shows in the part that was edited.
    Starting values and labels do not change a posterior, and are left out.
    """
    roles = {
        "free": model.free_RVs,
        "observed": model.observed_RVs,
        "Potential": model.potentials,
        "Deterministic": model.deterministics,
    }
    names = {x: x.name for variables in roles.values() for x in variables}
    digester = Digester(names | {model.rvs_to_values[rv]: rv.name for rv in model.free_RVs})
    content = {}
    for role, variables in roles.items():
        for x in variables:
            inputs = x.owner.inputs if x.owner else []
            parents = sorted(names[y] for y in ancestors(inputs, names) if y in names)
            definition = list(_definition(model, x, [y for y in names if y is not x]))
            content[x.name] = ModelPart(role, tuple(parents), digester.of(definition))
    for rv in model.observed_RVs:
        values = digester.of(model.rvs_to_values[rv])
        content[f"the data of {rv.name}"] = ModelPart("data", (), values)
    return content


def differences(made_for: Mapping[str, ModelPart], model: pm.Model) -> tuple[list[str], list[str]]:
    """The parts that have changed, and those that cannot be compared.

    The latter are what another parametrisation has rewritten: parts with other parents or roles.
    """
    old, new = dict(made_for), content_of(model)
    differing = [name for name in new | old if old.get(name) != new.get(name)]
    free = [{name for name, x in parts.items() if x.role == "free"} for parts in (old, new)]
    if free[0] == free[1]:
        return differing, []

    def is_rewritten(name: str) -> bool:
        if name not in old or name not in new:
            return (old | new)[name].role != "data"
        return (old[name].role, old[name].parents) != (new[name].role, new[name].parents)

    return [x for x in differing if not is_rewritten(x)], list(filter(is_rewritten, differing))


def _definition(model: pm.Model, x: Variable, others: list[Variable]) -> Iterator[Any]:
    if not x.owner:
        yield x.eval()
        return
    yield from (x.owner.op, x.index, x.owner.inputs)
    if x in model.rvs_to_values and own_logps([x], others):
        with graphs.deriving():
            yield model.logp([x], jacobian=False, sum=False)
    if x in model.free_RVs:
        # A transform can cut a prior. To do without the default one changes no posterior.
        transform = model.rvs_to_transforms[x] or _default_transform(x.owner.op, x)
        yield transform and transform.backward(model.rvs_to_values[x], *x.owner.inputs)

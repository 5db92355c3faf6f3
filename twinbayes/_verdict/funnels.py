"""Find centred hierarchies in a model's graph: effects whose scale is itself a free variable.

Where the data say little of each effect, the posterior is then a funnel, whose neck NUTS cannot
enter (Betancourt and Girolami 2015).
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pymc as pm


class Funnel(NamedTuple):
    """The names of two free variables."""

    effect: str
    scale: str


def find_funnels(model: "pm.Model") -> list[Funnel]:
    """Also through a random walk's steps, and through any function, such as exp(log_scale)."""
    from pytensor.graph.traversal import ancestors

    found = []
    for effect in model.free_RVs:
        others = set(model.free_RVs) - {effect}
        own = (x for x in ancestors([effect], blockers=others) if x.owner and x not in others)
        scales = [scale for x in own for scale in _scale_parameter(x.owner)]
        parents = set(ancestors(scales, blockers=others))
        found += [Funnel(effect.name, rv.name) for rv in model.free_RVs if rv in parents]
    return found


def _scale_parameter(node: Any) -> Iterator[Any]:
    """In each of these families it is the last parameter."""
    import pymc as pm

    families = (pm.Normal, pm.StudentT, pm.Cauchy, pm.Laplace, pm.Logistic, pm.LogNormal)
    if isinstance(node.op, (*families, pm.MvNormal, pm.MvStudentT)):
        yield node.op.dist_params(node)[-1]
    elif isinstance(node.op, pm.ZeroSumNormal):
        yield from node.op.dist_params(node)

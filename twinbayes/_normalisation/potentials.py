"""The role of each Potential: a part of the prior, or of the likelihood.

The posterior is the same either way. The evidence is not, since a prior must integrate to 1.
"""

from collections.abc import Mapping

import pymc as pm

from twinbayes.values import InputError
from twinbayes.values.findings import Finding

Roles = Mapping[str, str]
PRIOR, LIKELIHOOD = "prior", "likelihood"


def roles(model: pm.Model, given: Roles | None) -> dict[str, str]:
    """Those that are known: from the user, from the model's own tags, or for want of any data."""
    names = [x.name for x in model.potentials]
    if not isinstance(given, Mapping | None):
        example = dict.fromkeys(names or ["name"], PRIOR)
        raise InputError(f"potentials is {given!r}; give a role for each name, as in {example}.")
    for name, role in (given or {}).items():
        if name not in names:
            raise InputError(
                f"potentials holds {name!r}, and the model's Potentials are {names or 'none'}."
            )
        if not isinstance(role, str) or role not in (PRIOR, LIKELIHOOD):
            raise InputError(
                f"potentials gives {name} the role {role!r}; give {PRIOR!r} or {LIKELIHOOD!r}."
            )
    only = {names[0]: LIKELIHOOD} if len(names) == 1 and not model.observed_RVs else {}
    tagged = {x.name: x.tag.role for x in model.potentials if hasattr(x.tag, "role")}
    return {**only, **tagged, **(given or {})}


def undeclared(model: pm.Model, known: Roles) -> list[Finding]:
    """The doubt that a Potential of unknown role casts on the evidence."""
    missing = [x.name for x in model.potentials if x.name not in known]
    if not missing:
        return []
    line = {**known, **dict.fromkeys(missing, PRIOR)}
    message = (
        f"The evidence depends on whether the Potential {', '.join(missing)} is part of the prior, "
        f"which is renormalised, or of the likelihood, as it was counted here. Pass "
        f"potentials={line}, with {LIKELIHOOD!r} for a term that is the probability of data."
    )
    return [Finding(message.replace("'", '"'))]

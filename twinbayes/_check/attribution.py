"""Tie a result to the model that the user gave: for its report, and for its reference's draws."""

from dataclasses import replace
from typing import Any

import pymc as pm

from twinbayes._check.result import Result
from twinbayes._pymc.bambi_draws import unreported
from twinbayes._pymc.conversion import is_bambi
from twinbayes._pymc.model_record import record_of
from twinbayes.values import Reference
from twinbayes.values.exposition import Exposition

# The ends of Bambi's names for the dimensions of groups, of basis functions and of rows.
_NOT_OF_THE_POPULATION = ("__factor_dim", "_weights_dim", "__obs__")


def repeated_in(model: pm.Model, given: Any) -> tuple[str, ...]:
    """The variables that only repeat others, and that the user's own fit therefore leaves out."""
    return tuple(unreported(model.named_vars)) if is_bambi(given) else ()


def attributed(result: Result, model: pm.Model, given: Any) -> Result:
    """``model`` is what ``as_pymc`` made of the ``given`` one."""
    reference = result.reference
    if reference and _suits(reference, model, result.checks["identity"].outcome):
        result = replace(
            result,
            reference=replace(reference, model_record=record_of(model, given, result.labels)),
        )
    return _in_bambis_terms(result, model, given) if is_bambi(given) else result


def _suits(reference: Reference, model: pm.Model, identity: str) -> bool:
    """Whether its draws are of this model. It may be a twin, or a file that kept no model."""
    if reference.sample is None or identity not in ("pass", "skipped"):
        return False
    return {x.name for x in model.free_RVs} <= reference.draw(1, seed=0).keys()


def _in_bambis_terms(result: Result, model: pm.Model, bambi: Any) -> Result:
    terms = [
        term.alias or term.name
        for part in bambi.conditional_parameters.values()
        for term in [part.intercept_term, *part.common_terms.values()]
        if term is not None
    ]
    others = [
        name
        for name in result.variables
        if not any(
            str(dim).endswith(_NOT_OF_THE_POPULATION)
            for dim in model.named_vars_to_dims.get(name, ())
        )
    ]
    printed = str(bambi).partition("\n------\n")[0]  # what follows says how to plot a fit
    return replace(
        result,
        name=bambi.formula.main,
        exposition=replace(result.exposition or Exposition(()), printed=printed),
        leading=tuple(
            name for name in dict.fromkeys(terms + others) if name not in result.repeated
        ),
    )

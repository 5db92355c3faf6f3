"""Tie a result to the model that the user gave: for its report, and for its reference's draws."""

from dataclasses import replace
from typing import Any

import pymc as pm

from twinbayes._check.result import Result
from twinbayes._pymc.model_record import record_of, repeated_in_bambi
from twinbayes.values.exposition import Exposition

# The ends of Bambi's names for the dimensions of groups, of basis functions and of rows.
_NOT_OF_THE_POPULATION = ("__factor_dim", "_weights_dim", "__obs__")


def attributed(result: Result, model: pm.Model, given: Any) -> Result:
    """``model`` is what ``as_pymc`` made of the ``given`` one."""
    reference = result.reference
    if reference and reference.sample and result.checks["identity"].outcome in ("pass", "skipped"):
        # The reference may be a twin's, or an old file that kept nothing of the model.
        drawn = reference.draw(1, seed=0)
        if all(x.name in drawn for x in model.free_RVs):
            record = record_of(model, given, result.labels)
            result = replace(result, reference=replace(reference, model_record=record))
    return result if isinstance(given, pm.Model) else _in_bambis_terms(result, model, given)


def _in_bambis_terms(result: Result, model: pm.Model, bambi: Any) -> Result:
    terms = [
        term.alias or term.name
        for part in bambi.conditional_parameters.values()
        for term in [part.intercept_term, *part.common_terms.values()]
        if term is not None
    ]
    repeated = repeated_in_bambi(model)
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
        leading=tuple(name for name in dict.fromkeys(terms + others) if name not in repeated),
        repeated=tuple(repeated),
    )

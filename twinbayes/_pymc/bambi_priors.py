"""What an evidence must know of a Bambi model's priors, which its PyMC model does not show.

Bambi scales its default priors to the data and to the other terms, so two models can give one
parameter different priors without the user's knowing. And it leaves out the mean of a group effect
that it does not centre, although it still prints it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pymc as pm

from twinbayes.values.findings import Finding
from twinbayes.values.fingerprint import TermPrior


class BambiPriors(NamedTuple):
    """Each term's prior, and a finding for each part of one that never reaches the data."""

    terms: tuple[TermPrior, ...] = ()
    dropped: tuple[Finding, ...] = ()


def record(spec: Any, model: pm.Model) -> None:
    """On the variables' tags, which every copy of the model keeps."""
    dropped = (
        finding
        for part in spec.conditional_parameters.values()
        for term in part.group_specific_terms.values()
        for finding in _dropped_means(term.prior, term.alias or term.name, term, model)
    )
    found = BambiPriors(tuple(_term_priors(spec)), tuple(dropped))
    for rv in model.basic_RVs:
        rv.tag.bambi_priors = found


def priors_of(model: pm.Model) -> BambiPriors:
    """Empty unless ``as_pymc`` made the model of a Bambi one."""
    tagged = (rv.tag.bambi_priors for rv in model.basic_RVs if hasattr(rv.tag, "bambi_priors"))
    return next(tagged, BambiPriors())


def _term_priors(spec: Any) -> Iterator[TermPrior]:
    priors = {name: part.prior for name, part in spec.marginal_parameters.items()}
    for part in spec.conditional_parameters.values():
        priors |= {term.name: getattr(term, "prior", None) for term in part.terms.values()}
    for name, prior in priors.items():
        if _is_prior(prior):
            yield TermPrior(name, _text(prior), prior.auto_scale or _may_be_scaled(spec, name))


def _may_be_scaled(spec: Any, name: str) -> bool:
    """``set_priors`` marks every prior as the user's, the scaled ones that it leaves alone too."""
    if not (spec.auto_scale and spec._added_priors):
        return False
    parent = spec.family.likelihood.parent
    given, terms = spec._added_priors["priors"] or {}, spec.parameters[parent]
    named = {*given, *given.get(parent, ())}
    for kind in ("common", "group_specific"):
        if kind in named or spec._added_priors[kind] is not None:
            named |= set(getattr(terms, f"{kind}_terms"))
    return name in terms.terms and name not in named


def _is_prior(value: Any) -> bool:
    """A parameter can also be fixed at a number."""
    return hasattr(value, "auto_scale")


def _text(value: Any) -> str:
    """Bambi prints four decimals, which for data in small units is no digit at all."""
    if _is_prior(value):
        arguments = (f"{name}: {_text(x)}" for name, x in sorted(value.args.items()))
        return f"{value.name}({', '.join(arguments)})"
    if np.asarray(value).dtype.kind not in "iuf":
        return str(getattr(value, "name", type(value).__name__))
    numbers = [f"{x:.6g}" for x in np.ravel(value)]
    return numbers[0] if len(set(numbers)) == 1 else f"[{', '.join(numbers)}]"


def _dropped_means(prior: Any, label: str, term: Any, model: pm.Model) -> Iterator[Finding]:
    """Bambi writes an effect that it does not centre as offset × sigma, whatever its ``mu``."""
    mean = prior.args.get("mu", 0)
    if f"{label}_offset" in model and (_is_prior(mean) or np.any(np.asarray(mean) != 0)):
        yield Finding(
            f"The prior of {label} has mu: {_text(mean)}, but Bambi drops the mean of an effect "
            "that it does not centre, so this is the evidence of a model with mu: 0. Give "
            "bmb.Model noncentered=False, or move the mean into a common term."
        )
    for name, hyperprior in prior.args.items():
        if _is_prior(hyperprior):
            inner = f"{label}_{term.hyperprior_alias.get(name, name)}"
            yield from _dropped_means(hyperprior, inner, term, model)

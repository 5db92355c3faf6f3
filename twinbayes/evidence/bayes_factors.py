"""Bayes factors and posterior model probabilities, with the evidences' errors carried through."""

import math
from collections.abc import Mapping
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import log_softmax

from twinbayes.values import Array, Estimate, InputError, validate
from twinbayes.values.fingerprint import TermPrior

if TYPE_CHECKING:
    import pandas as pd


def log_bayes_factor(first: Estimate, second: Estimate, *, prior_odds: float = 1.0) -> Estimate:
    """log p(data | first) − log p(data | second): above 0, the data favour the first model.

    Parameters
    ----------
    first, second
        Log evidences of the same data, from ``tb.log_evidence`` or ``case.exact.log_evidence``.
        Their errors are taken to be independent.
    prior_odds
        The first model's prior probability over the second's. With it the result is the log
        posterior odds.

    Examples
    --------
    >>> vague = tb.cases.coin(65, 35).exact.log_evidence
    >>> nearly_fair = tb.cases.coin(65, 35, prior=(1e9, 1e9)).exact.log_evidence
    >>> round(float(np.exp(log_bayes_factor(vague, nearly_fair).value)), 3)
    11.461
    """
    estimates = {"first": first, "second": second}
    notes = _require_comparable(estimates)
    if first.value == second.value == -math.inf:
        raise InputError("Both models give the data probability 0, so they have no ratio.")
    unequal = unequal_priors(estimates)
    odds = float(validate.positive("prior_odds", prior_odds, 0))
    carried = [f"{name}: {text}" for name, z in estimates.items() for text in z.warnings]
    return Estimate(
        value=first.value - second.value + math.log(odds),
        se=math.hypot(first.se, second.se),
        method=" against ".join(dict.fromkeys([first.method, second.method])),
        reliable=first.reliable and second.reliable and not unequal,
        warnings=(*carried, *notes, *unequal),
        improper=first.improper,
        data=first.data or second.data,
    )


def rank_models(
    estimates: Mapping[str, Estimate], *, prior: Mapping[str, float] | None = None
) -> "pd.DataFrame":
    """Posterior model probabilities, P(k | data) ∝ prior[k] · p(data | k), the highest first.

    Parameters
    ----------
    estimates
        Each model's log evidence, by name.
    prior
        Each model's prior probability, or a weight in proportion to it. Equal by default.

    Returns
    -------
    DataFrame
        ``log_evidence`` and its ``se``; ``log_bayes_factor`` against the top model; ``prior``;
        ``probability`` and ``probability_se``; ``reliable`` and ``warnings``. Every probability
        depends on every evidence, so one unreliable estimate leaves a warning in all rows.

    Examples
    --------
    >>> priors = {"vague": (1, 1), "nearly fair": (1e9, 1e9)}
    >>> z = {name: tb.cases.coin(65, 35, prior=p).exact.log_evidence for name, p in priors.items()}
    >>> rank_models(z)["probability"].round(3).to_dict()
    {'vague': 0.92, 'nearly fair': 0.08}
    """
    import pandas as pd

    if not isinstance(estimates, Mapping) or not estimates:
        raise InputError("estimates must be a dict of at least one log evidence, by model name.")
    notes = _require_comparable(estimates)
    notes += (unequal := unequal_priors(estimates))
    weights = _prior_probabilities(list(estimates), prior)
    values, errors = np.array([(z.value, z.se) for z in estimates.values()]).T
    with np.errstate(divide="ignore"):
        log_odds = values + np.log(weights)
    if log_odds.max() == -np.inf:
        raise InputError("Every model has probability 0; add one that can explain the data.")
    probability = np.exp(log_softmax(log_odds))
    sensitivity = np.diag(probability) - np.outer(probability, probability)
    if doubtful := [str(name) for name, z in estimates.items() if not z.reliable]:
        notes.append(f"The probabilities rest on an unreliable evidence: {', '.join(doubtful)}.")
    columns = {
        "log_evidence": values,
        "se": errors,
        "log_bayes_factor": values - values[log_odds.argmax()],
        "prior": weights,
        "probability": probability,
        "probability_se": np.linalg.norm(sensitivity * np.minimum(errors, 1e100), axis=1),
        "reliable": [z.reliable and not unequal for z in estimates.values()],
        "warnings": [" ".join([*z.warnings, *notes]) for z in estimates.values()],
    }
    table = pd.DataFrame(columns, index=pd.Index(list(estimates), name="model"))
    return table.iloc[np.argsort(-log_odds, kind="stable")]


def unequal_priors(estimates: Mapping[str, Estimate]) -> list[str]:
    """A warning if Bambi's scaling has given a parameter that models share different priors.

    The intercept's, for one, widens with each predictor's distance from 0. The Bayes factor is then
    partly of those priors, which no one chose, and not only of the terms that differ.
    """
    by_term: dict[str, dict[str, TermPrior]] = {}
    for name, z in estimates.items():
        for prior in z.priors:
            by_term.setdefault(prior.term, {})[name] = prior
    unequal = {
        term: {prior.text: name for name, prior in priors.items()}
        for term, priors in by_term.items()
        if len({x.text for x in priors.values()}) > 1 and any(x.automatic for x in priors.values())
    }
    if not unequal:
        return []
    found = "; ".join(
        f"{term} has " + " and ".join(f"{text} in {name}" for text, name in [*texts.items()][:2])
        for term, texts in unequal.items()
    )
    lines = ", ".join(f"{term!r}: bmb.Prior(...)" for term in unequal)
    return [
        f"Bambi's automatic priors differ for parameters that the models share, and that alone "
        f"moves the Bayes factor: {found}. Give every model the same priors={{{lines}}}."
    ]


def _require_comparable(estimates: Mapping[str, Estimate]) -> list[str]:
    """Refuse evidences whose ratio means nothing, and say what could not be checked."""
    for name, z in estimates.items():
        if not isinstance(z, Estimate):
            raise InputError(
                f"{name} is a {type(z).__name__}; give an Estimate, such as "
                "tb.log_evidence(model, idata) or case.exact.log_evidence."
            )
        if not z.value < math.inf:
            raise InputError(f"{name} has a log evidence of {z.value}; see its warnings.")
    for (name_a, a), (name_b, b) in combinations(estimates.items(), 2):
        if set(a.improper) != set(b.improper):
            raise InputError(
                f"{name_a} has improper priors on {sorted(a.improper)} and {name_b} on "
                f"{sorted(b.improper)}, so their ratio holds an arbitrary constant; give proper "
                "priors to the variables that the models do not share."
            )
        _require_same_extents({name_a: a, name_b: b})
        if a.data is not None and b.data is not None and not a.data.matches(b.data):
            raise InputError(
                f"{name_a} and {name_b} are evidences of different observed data; fit both models "
                "to the same values, in the same order and on the same scale."
            )
        measures = [z.data and z.data.measure for z in (a, b)]
        if measures[0] and measures[1] and measures[0] != measures[1]:
            raise InputError(
                f"{name_a} is a density in {measures[0].dimension:,} dimensions of the data and "
                f"{name_b} in {measures[1].dimension:,}. Some values have a density under one "
                "model, and under the other a probability mass (a count, a censored value, a "
                "hurdle's zero) or a flat start, so the ratio depends on the data's units. Give "
                "both models the same point masses, or round the continuous one to the precision "
                "of the data."
            )
    return _unchecked(estimates) if len(estimates) > 1 else []


def _require_same_extents(pair: Mapping[str, Estimate]) -> None:
    """A flat prior's constant cancels only against one over the same space."""
    (name_a, a), (name_b, b) = pair.items()
    for variable in a.improper:
        # A closed form records neither: its flat priors are of single, unbounded numbers.
        sizes = [z.diagnostics.get(f"improper_size[{variable}]", 1) for z in (a, b)]
        if sizes[0] != sizes[1]:
            raise InputError(
                f"The improper prior on {variable} is over {sizes[0]:,.0f} values in {name_a} and "
                f"{sizes[1]:,.0f} in {name_b}, so their ratio holds an arbitrary constant; give "
                "proper priors to the elements that the models do not share."
            )
        if {z.diagnostics.get(f"improper_bounded[{variable}]", 0) for z in (a, b)} == {0, 1}:
            raise InputError(
                f"The improper prior on {variable} is bounded or ordered in only one of {name_a} "
                f"and {name_b}, so their ratio holds an arbitrary constant; give it a proper prior."
            )


def _unchecked(estimates: Mapping[str, Estimate]) -> list[str]:
    notes = []
    if unknown := [str(name) for name, z in estimates.items() if z.data is None]:
        notes.append(
            f"The data could not be compared, as there is no record of them for "
            f"{', '.join(unknown)}; make sure that the models describe the same observations."
        )
    if unknown := [str(name) for name, z in estimates.items() if z.data and not z.data.measure]:
        notes.append(
            f"It is not known which values have a probability mass and which a density under "
            f"{', '.join(unknown)}; make sure that the models agree in this."
        )
    return notes


def _prior_probabilities(names: list[str], prior: Mapping[str, float] | None) -> Array:
    if prior is None:
        return np.full(len(names), 1 / len(names))
    if not isinstance(prior, Mapping) or set(prior) != set(names):
        raise InputError(f"prior is {prior!r}; give a dict with a probability for each of {names}.")
    weights = validate.finite("prior", [prior[name] for name in names], 1)
    validate.require("prior", weights, weights >= 0, "give a probability of 0 or more")
    if not weights.any():
        raise InputError(f"prior is {prior!r}; give some model a probability above 0.")
    return weights / weights.sum()

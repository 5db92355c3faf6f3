"""Linear regressions on a file, with weak defaults scaled to the data."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from twinbayes import cases, priors
from twinbayes._cli import regression_data
from twinbayes._cli.problem import (
    BayesFactor,
    Notes,
    PosedProblem,
    one_or_each,
    parse_intercept,
    parse_numbers,
    refuse,
    require_at_most,
    split,
)
from twinbayes._cli.reader import Groups, Reader
from twinbayes._cli.regression_data import WEAKNESS, Data
from twinbayes._cli.regression_options import (
    LassoOptions,
    LinearOptions,
    RegressionOptions,
    RidgeOptions,
)
from twinbayes.analytic import rows
from twinbayes.cases.case import Case
from twinbayes.tables.cells import fold
from twinbayes.values import Array, InputError

_LIMITS = {RidgeOptions: (2000, 100_000), LassoOptions: (300, 2000), RegressionOptions: (300, 2000)}
"""The most features, and the most rows to predict."""
_MOST_SUBSET_FEATURES = 18  # each one more doubles the time, and 20 take a minute
_UNLIKE_SPREADS = 10  # the ratio of features' sds from which one scale for all deserves a note


def read(options: LinearOptions, reader: Reader) -> Groups[Data]:
    """A slip in an option shows before a long read."""
    _given_model(options)
    return regression_data.read(options, reader, *_LIMITS[type(options)])


def ridge(options: RidgeOptions, data: Data, notes: Notes) -> PosedProblem:
    """A normal prior on each coefficient."""
    model = _model(options, data, notes)
    sd = _widths(options, data, notes, "--prior-sd", options.prior_sd)
    mean = one_or_each("--prior-mean", options.prior_mean, sd.size, "feature")
    case = cases.ridge(data.summary, prior_sd=sd, prior_mean=mean, **model)
    return _problem(case, options, data, notes)


def lasso(options: LassoOptions, data: Data, notes: Notes) -> PosedProblem:
    """A Laplace prior on each coefficient."""
    model = _model(options, data, notes)
    scale = _widths(options, data, notes, "--prior-scale", options.prior_scale)
    return _problem(cases.lasso(data.summary, prior_scale=scale, **model), options, data, notes)


def regression(options: RegressionOptions, data: Data, notes: Notes) -> PosedProblem:
    """One of the priors of ``tb.priors``."""
    if options.prior != "student-t":
        refuse(options, ["df"], "--prior is not student-t")
    if options.prior == "zellner-siow":
        return _zellner_siow(options, data, notes)
    refuse(options, ["inclusion", "keep"], "--prior is not zellner-siow")
    model, scale = _model(options, data, notes), _common_scale(options, data, notes)
    if options.prior == "horseshoe":
        prior: Any = priors.horseshoe(scale)
    else:
        df = notes.unless(options.df, "--df", 3, "heavy tails, with a finite variance")
        prior = priors.student_t(df, scale)
    return _problem(cases.regression(data.summary, prior=prior, **model), options, data, notes)


def _zellner_siow(options: RegressionOptions, data: Data, notes: Notes) -> PosedProblem:
    scale = notes.unless(options.prior_scale, "--prior-scale", 2**0.5 / 4, "as in R's BayesFactor")
    inclusion = notes.unless(options.inclusion, "--inclusion", 0.5, "all subsets are alike")
    terms, kept = data.coding.terms, _kept(options, data)
    optional = [term for term in dict.fromkeys(terms) if term not in kept and inclusion < 1]
    mend = "choose some with --features, or keep some in with --keep"
    require_at_most(len(optional), _MOST_SUBSET_FEATURES, "features to take subsets of", mend)
    chances = [1.0 if term in kept else inclusion for term in terms]
    prior = priors.zellner_siow(scale, inclusion=chances, terms=terms)
    case = cases.regression(data.summary, prior=prior, **_given_model(options))
    posterior = case.exact.posterior
    if kept:
        alone = posterior.log_bayes_factor_of(np.isin(terms, kept))
        notes.sentences.append(
            "Against the features of --keep alone, the log Bayes factor is "
            f"{posterior.log_bayes_factor.value - alone.value:.6g}."
        )
    if singular := int(np.sum(~posterior.models.possible)):
        notes.sentences.append(
            f"Subsets with dependent columns, which get no weight: {singular:,}."
        )
    of_term = dict(zip(terms, posterior.inclusion, strict=True))
    return replace(
        _problem(case, options, data, notes),
        bayes_factor=BayesFactor(posterior.log_bayes_factor, "the intercept alone"),
        inclusion=[{"feature": term, "probability": of_term[term]} for term in optional] or None,
    )


def _kept(options: RegressionOptions, data: Data) -> list[str]:
    """The terms that ``--keep`` names. A name may itself hold a comma."""
    spelled = {fold(term): term for term in data.coding.terms}
    names = [
        x
        for text in options.keep or ()
        for x in ([text] if fold(text) in spelled else split([text]))
    ]
    for name in names:
        if fold(name) not in spelled:
            raise InputError(f"--keep names {name!r}, which is not among the features; add it.")
    return [name if name in data.coding.terms else spelled[fold(name)] for name in names]


def _problem(case: Case, options: LinearOptions, data: Data, notes: Notes) -> PosedProblem:
    regression_data.note_baselines(data, notes)
    case = replace(case, labels={**case.labels, "y": [options.target]})
    if options.predict is None:
        return PosedProblem(case, notes)
    title = f"Predictions of {options.target} for {options.predict.name}"
    return PosedProblem(case, notes, partial(regression_data.predictions, case, data), title)


def _given_model(options: LinearOptions) -> dict[str, Any]:
    """The arguments for the noise and the intercept."""
    if options.noise_sd is not None:
        refuse(options, ["noise_prior"], "so is --noise-sd")
    noise: Any = options.noise_prior and options.noise_prior.lower()
    if noise not in (None, "jeffreys"):
        noise = parse_numbers("--noise-prior", noise, 2)
    intercept = parse_intercept(options.intercept)
    return {"intercept": intercept, "noise_sd": options.noise_sd, "noise_prior": noise}


def _model(options: LinearOptions, data: Data, notes: Notes) -> dict[str, Any]:
    """``_given_model``, with a default for the noise."""
    model = _given_model(options)
    if options.noise_sd is None and options.noise_prior is None:
        scatter = _residual_sd(options, data, "give --noise-sd or --noise-prior")
        why = "the noise is unknown, and of about the size of the least-squares residuals"
        model["noise_prior"] = notes.default("--noise-prior", (1, scatter**2), why)
    if options.noise_sd is None and isinstance(model["intercept"], np.ndarray):
        notes.sentences.append("Without --noise-sd, the SD of --intercept is in noise sds.")
    return model


def _widths(
    options: LinearOptions, data: Data, notes: Notes, option: str, given: str | None
) -> Array:
    """A prior width for each feature."""
    if given is not None:
        _note_unit(options, notes, option)
        return one_or_each(option, given, len(data.coding.names), "feature")
    why = f"{WEAKNESS} times the target's spread over the feature's{_unit(options)}"
    return notes.default(option, WEAKNESS * _full_effects(options, data, option), why)


def _common_scale(options: RegressionOptions, data: Data, notes: Notes) -> float:
    """One prior width for all features."""
    spreads = _spreads(options, data)[:-1]
    if spreads.max() > _UNLIKE_SPREADS * spreads.min():
        notes.sentences.append(
            "One prior scale serves features whose spreads differ widely; consider --standardize."
        )
    if options.prior_scale is not None:
        _note_unit(options, notes, "--prior-scale")
        return options.prior_scale
    typical = float(np.exp(np.log(_full_effects(options, data, "--prior-scale")).mean()))
    why = f"the target's spread over the geometric mean of the features'{_unit(options)}"
    return notes.default("--prior-scale", typical, why)


def _full_effects(options: LinearOptions, data: Data, option: str) -> Array:
    """The coefficient with which each feature alone would give the target all of its spread."""
    spreads, mend = _spreads(options, data), f"leave it out with --drop, or give {option}"
    regression_data.require_varying([*data.coding.names, options.target], spreads, mend)
    unit = _residual_sd(options, data, mend) if options.noise_sd is None else 1
    return spreads[-1] / spreads[:-1] / unit


def _unit(options: LinearOptions) -> str:
    return ", in units of the noise sd" if options.noise_sd is None else ""


def _note_unit(options: LinearOptions, notes: Notes, option: str) -> None:
    if options.noise_sd is None:
        notes.sentences.append(f"Without --noise-sd, {option} is in units of the noise sd.")


def _spreads(options: LinearOptions, data: Data) -> Array:
    return regression_data.spreads(data, centred=parse_intercept(options.intercept) is not None)


def _residual_sd(options: LinearOptions, data: Data, mend: str) -> float:
    """Of least squares. Where that fits exactly, as with few rows, the target's own spread."""
    spreads = _spreads(options, data)
    regression_data.require_varying([options.target], spreads[-1:], mend)
    intercept: rows.Intercept = None if parse_intercept(options.intercept) is None else "flat"
    design, response, n, _ = rows.likelihood(data.summary.rows, intercept)
    design = design[:, spreads[:-1] > 0] / spreads[:-1][spreads[:-1] > 0]
    w, _, rank, _ = np.linalg.lstsq(design, response, rcond=1e-12)
    if n <= rank:
        return float(spreads[-1])
    sd = np.linalg.norm(design @ w - response) / np.sqrt(n - rank)
    return float(max(sd, 1e-6 * spreads[-1]))

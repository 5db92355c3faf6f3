"""Conjugate families.

When does learning only add to a few numbers? When the prior is conjugate, so that the posterior has
its form. Here are the gamma prior for counts, the three priors for a multivariate normal, and the
recipe behind them all: the prior of an exponential family, whose evidence is a ratio of
normalisers.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.analytic import exponential_family as general
from twinbayes.analytic import normal_wishart, poisson
from twinbayes.experiments._data import classic_data as data
from twinbayes.reports import EXACT, MUTED, SAMPLED, Study, figure
from twinbayes.values import Array

# What a botanist might have said beforehand: sepals of about 5 by 3 cm, give or take 0.35.
GUESS, SPREAD, NU = np.array([5.0, 3.0]), 0.35, 2.5
SCALE = np.eye(2) / (NU * SPREAD**2)
KNOWN_COV = SPREAD**2 * np.array([[1, 0.7], [0.7, 1]])


def run(study: Study) -> None:
    counts(study)
    known_covariance(study)
    known_mean(study)
    neither_known(study)
    any_exponential_family(study)
    waiting_times(study)


def overlay(axis: Any, case: tb.Case, result: tb.Result, name: str, *index: int) -> None:
    """One element's exact density over PyMC's draws of it."""
    draws = np.moveaxis(result.draws[name], (0, 1), (-2, -1))[index].ravel()
    grid = np.linspace(np.quantile(draws, 0.0005), np.quantile(draws, 0.9995), 200)
    points = grid.reshape(-1, *[1] * len(index))
    density = case.exact.marginals[name].pdf(points)[:, *index]  # type: ignore[attr-defined]
    axis.hist(draws, grid[::5], density=True, color=SAMPLED, alpha=0.45, label="PyMC's draws")
    axis.plot(grid, density, c=EXACT, label="exact")
    axis.set(xlabel=name + (str(list(index)) if index else ""), yticks=[])
    axis.locator_params(axis="x", nbins=5)


def counts(study: Study) -> None:
    study.section("Counts: gamma and Poisson")
    case = tb.cases.poisson(data.HORSE_KICKS, prior=(1, 1))
    result, posterior = study.check("Horse kicks", case), case.exact.posterior
    predictive, observed = poisson.predictive(posterior), np.bincount(data.HORSE_KICKS)
    canvas, (left, right) = figure(columns=2, height=2.8)
    overlay(left, case, result, "rate")
    left.legend()
    deaths, years = np.arange(observed.size), data.HORSE_KICKS.size
    right.bar(deaths, observed, color=MUTED, alpha=0.4, label="observed")
    right.plot(deaths, years * predictive.pmf(deaths), "o", c=EXACT, label="predictive")
    right.set(xlabel="deaths in a corps in a year", ylabel="corps-years")
    right.legend()
    study.figure(
        "poisson",
        canvas,
        "Deaths by horse kick in Prussian cavalry (Bortkiewicz 1898): the posterior of their "
        "yearly rate in a corps, and the counts that it predicts.",
    )
    study.claim(
        "The counts add to the prior's shape and the exposure to its rate: "
        f"{data.HORSE_KICKS.sum()} deaths in {years} corps-years turn Gamma(1, 1) into "
        f"Gamma({posterior.shape:g}, {posterior.rate:g}).",
        holds=posterior == (1 + data.HORSE_KICKS.sum(), 1 + years),
    )
    study.claim(
        f"The predictive is a negative binomial. Its variance, {predictive.var():.4f}, exceeds its "
        f"mean, {predictive.mean():.4f}, by our uncertainty about the rate.",
        holds=np.isclose(
            predictive.var() - predictive.mean(), case.exact.marginals["rate"].std() ** 2
        ),
    )


def ellipse(mean: Array, cov: Array, squared_radius: float) -> Array:
    angles = np.linspace(0, 2 * np.pi, 200)
    circle = np.sqrt(squared_radius) * np.array([np.cos(angles), np.sin(angles)])
    return mean[:, None] + np.linalg.cholesky(cov) @ circle


def known_covariance(study: Study) -> None:
    study.section("A normal with known covariance")
    sepals, prior_cov = data.sepals(), 0.2**2 * np.eye(2)
    case = tb.cases.normal_mean(sepals, cov=KNOWN_COV, prior_mean=GUESS, prior_cov=prior_cov)
    draws = study.check("Sepals, known covariance", case, brief=True).draws["mu"].reshape(-1, 2)
    posterior, radius = case.exact.posterior, stats.chi2(2).ppf(0.95)
    canvas, axis = figure(height=3.8)
    axis.plot(*draws.T, ".", c=SAMPLED, ms=2, alpha=0.25, label="PyMC's draws")
    axis.plot(*ellipse(GUESS, prior_cov, radius), ":", c=MUTED, label="prior, 95%")
    axis.plot(*ellipse(posterior.mean, posterior.cov, radius), c=EXACT, label="posterior, 95%")
    axis.plot(*sepals.mean(), "x", c="black", label="mean of the data")
    axis.set(xlabel="mean length (cm)", ylabel="mean width (cm)", aspect="equal")
    canvas.legend(loc="outside right center", markerscale=1.5)
    study.figure(
        "normal-mean", canvas, f"The mean sepal of {len(sepals)} Iris setosa (Fisher 1936)."
    )
    of_prior, of_data = np.linalg.inv(prior_cov), len(sepals) * np.linalg.inv(KNOWN_COV)
    average = np.linalg.solve(of_prior + of_data, of_prior @ GUESS + of_data @ sepals.mean())
    study.claim(
        f"Precisions add, and the posterior mean, {pair(posterior.mean)}, is the average of the "
        f"prior's, {pair(GUESS)}, and the data's, {pair(sepals.mean())}, weighted by precision.",
        holds=np.allclose(np.linalg.inv(posterior.cov), of_prior + of_data)
        and np.allclose(posterior.mean, average),
    )


def pair(values: Array) -> str:
    return "({:.3f}, {:.3f})".format(*values)


def known_mean(study: Study) -> None:
    study.section("A normal with known mean: the Wishart prior")
    sepals, mean = data.sepals(), np.array([5.0, 3.4])
    case = tb.cases.normal_precision(sepals, mean=mean, nu=NU, scale=SCALE)
    result, posterior = study.check("Sepals, known mean", case, brief=True), case.exact.posterior
    canvas, axes = figure(columns=3, height=2.6)
    for axis, index in zip(axes, [(0, 0), (1, 0), (1, 1)], strict=True):
        overlay(axis, case, result, "precision", *index)
    canvas.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    caption = "Each element's exact marginal: a gamma on the diagonal, a variance-gamma off it."
    study.figure("normal-precision", canvas, caption)
    deviations = sepals.to_numpy() - mean
    study.claim(
        f"Each row adds 1 to ν, which need not be whole (here {NU} becomes {posterior.nu}), and "
        "adds its scatter about the mean to the inverse of the scale.",
        holds=posterior.nu == NU + len(sepals)
        and np.allclose(
            np.linalg.inv(posterior.scale), np.linalg.inv(SCALE) + deviations.T @ deviations
        ),
    )


def neither_known(study: Study) -> None:
    study.section("A normal with neither known: the Normal-Wishart prior")
    sepals, few = data.sepals(), 4
    every, first = (
        tb.cases.normal_wishart(rows, prior_mean=GUESS, kappa=0.5, nu=NU, scale=SCALE)
        for rows in (sepals, sepals[:few])
    )
    result = study.check("Sepals, neither known", every, brief=True)
    canvas, axes = figure(columns=3, height=3.2, width_ratios=[1, 1, 1.5])
    overlay(axes[0], every, result, "mu", 0)
    overlay(axes[1], every, result, "precision", 1, 0)

    predictive, seen, later = (
        normal_wishart.predictive(first.exact.posterior),
        sepals[:few],
        sepals[few:],
    )
    regions = {
        "predictive": (predictive.loc, predictive.shape, 2 * stats.f(2, predictive.df).ppf(0.95)),
        "plug-in": (seen.mean().to_numpy(), seen.cov(ddof=0).to_numpy(), stats.chi2(2).ppf(0.95)),
    }
    axes[2].plot(*later.T.to_numpy(), ".", c=MUTED)
    axes[2].plot(*seen.T.to_numpy(), "o", c="black", ms=4, label=f"first {few}")
    inside = {}
    for (name, (centre, shape, radius)), style in zip(regions.items(), ["-", "--"], strict=True):
        axes[2].plot(*ellipse(centre, shape, radius), style, c=EXACT, label=name)
        offsets = later.to_numpy() - centre
        inside[name] = np.mean(np.vecdot(offsets @ np.linalg.inv(shape), offsets) < radius)
    axes[2].set(xlabel="length (cm)", ylabel="width (cm)")
    legends = [axes[i].get_legend_handles_labels()[0] for i in (0, 2)]
    canvas.legend(handles=legends[0] + legends[1], loc="outside upper right", ncols=5)
    caption = f"Two marginals after all the flowers, and 95% regions for a new one after {few}."
    study.figure("normal-wishart", canvas, caption)
    study.claim(
        f"After {few} flowers the predictive is a Student t with {predictive.df:g} degrees of "
        f"freedom. Its 95% region holds {inside['predictive']:.0%} of the other {len(later)}; that "
        f"of the normal at the MLE holds {inside['plug-in']:.0%}.",
        holds=abs(inside["predictive"] - 0.95) < abs(inside["plug-in"] - 0.95),
    )


def any_exponential_family(study: Study) -> None:
    study.section("One recipe: the exponential family")
    study.text(
        "A likelihood h(x) exp(η T(x) − A(η)) has the conjugate prior exp(η χ − ν A(η)) / Z(χ, ν). "
        "Data add Σ T(x) to χ and n to ν, and their evidence is Π h(x) times the ratio of the two "
        "normalisers. Given only T, h and A, twinbayes finds Z by quadrature."
    )
    bernoulli = general.Family(lambda x: x, np.zeros_like, lambda eta: np.logaddexp(0, eta))
    counting = general.Family(lambda x: x, lambda x: -special.gammaln(x + 1), np.exp)
    pairs = {
        "coin, 65 heads and 35 tails": (
            tb.cases.exponential_family(
                np.repeat([1, 0], [65, 35]), family=bernoulli, prior=(1, 2)
            ),
            tb.cases.coin(65, 35, sequence=True),
        ),
        "horse kicks": (
            tb.cases.exponential_family(data.HORSE_KICKS, family=counting, prior=(1, 1)),
            tb.cases.poisson(data.HORSE_KICKS, prior=(1, 1)),
        ),
    }
    values = np.array([[case.exact.log_evidence.value for case in both] for both in pairs.values()])
    table = pd.DataFrame(values, pd.Index(pairs, name="data"), ["general recipe", "closed form"])
    study.table(table, "The log evidence, both ways", formats=".10f")
    gap = np.abs(np.diff(values)).max()
    study.claim(
        f"The recipe reproduces the coin and the Poisson, to {gap:.0e} nats.", holds=gap < 1e-9
    )


def waiting_times(study: Study) -> None:
    family, prior = data.WAITING_TIMES, general.Conjugate(chi=-100, nu=1)
    case = tb.cases.exponential_family(
        data.FAILURES, family=family, prior=prior, build=data.waiting_times_model
    )
    result = study.check("Waiting times", case, brief=True)
    canvas, axis = figure(height=2.6)
    overlay(axis, case, result, "rate")
    axis.set(xlabel="failures an hour")
    axis.legend()
    caption = "A family with no file of its own: an airliner's air conditioning (Proschan 1963)."
    study.figure("waiting-times", canvas, caption)
    before, after = (
        general.normalise(family, each).log_evidence().value
        for each in (prior, case.exact.posterior)
    )
    assert result.log_evidence is not None
    study.claim(
        f"For exponential waiting times h = 1, so the log evidence is log Z′ − log Z = "
        f"{after:.5f} − ({before:.5f}) = {after - before:.5f}. From PyMC's draws it is "
        f"{result.log_evidence.with_error()}.",
        holds=np.isclose(after - before, case.exact.log_evidence.value)
        and result.checks["evidence"].outcome == "pass",
    )


if __name__ == "__main__":
    run_script(run)

"""Regularisation: how much, and of which kind.

How strong should a penalty on the coefficients be, and of which kind? A penalty is a prior. On a
polynomial of degree 14, too little of it fits the noise and too much flattens the curve.
Cross-validation and the evidence both find the middle. An L2 penalty shrinks every coefficient, and
an L1 penalty sets some to zero.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.linear_model import Lasso, lars_path

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.analytic import ridge
from twinbayes.experiments._data import curve
from twinbayes.experiments._data.datasets import diabetes
from twinbayes.reports import EXACT, MUTED, PALETTE, Study, figure
from twinbayes.values import Array

ALPHAS = np.logspace(-9, 3, 61)  # as in scikit-learn: RSS + alpha ‖w‖²
SHOWN = (1e-9, 0.1, 30.0)
L1, L2 = PALETTE[2], PALETTE[3]


def run(study: Study) -> None:
    y = curve.observe(study.rng())
    fits(study, y)
    errors(study, y)
    study.section("L1 against L2")
    densities(study)
    paths(study)
    corners(study)


def model(y: Array, alpha: float) -> tb.Case:
    prior_sd = tb.penalties.ridge_prior_sd(alpha, "sklearn", noise_sd=curve.NOISE_SD)
    return tb.cases.ridge(curve.features(curve.X), y, prior_sd=prior_sd, noise_sd=curve.NOISE_SD)


def fitted(case: tb.Case, x: Array) -> Array:
    return ridge.predictive(case.exact.posterior, curve.features(x)).mean()


def fits(study: Study, y: Array) -> None:
    study.text(
        "Each fit minimises the residual sum of squares (RSS) plus alpha ‖w‖². That is the "
        "posterior mean under a normal prior whose sd is the noise sd / √alpha."
    )
    canvas, axes = figure(columns=len(SHOWN), height=2.9, sharey=True)
    sizes = []
    for axis, alpha in zip(axes, SHOWN, strict=True):
        case = model(y, alpha)
        result = study.check(f"alpha = {alpha:g}", case, brief=alpha != SHOWN[0])
        curve.draw_fit(axis, y, case, result, curve.features(curve.GRID))
        axis.set_title(f"alpha = {alpha:g}")
        sizes.append(np.linalg.norm(case.exact.mean["w"]))
    canvas.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    study.figure("fits", canvas, "The same points, with too little, enough and too much penalty.")
    study.claim(
        f"A wiggly fit needs huge coefficients that nearly cancel: ‖w‖ is {sizes[0]:,.0f} at "
        f"alpha = {SHOWN[0]:g}, {sizes[1]:.1f} at {SHOWN[1]:g} and {sizes[2]:.1f} at {SHOWN[2]:g}.",
        holds=sizes[0] > 100 * sizes[1] > 100 * sizes[2],
    )


def errors(study: Study, y: Array) -> None:
    study.section("Choosing the penalty")
    cases = [model(y, alpha) for alpha in ALPHAS]
    training = np.array([np.mean((fitted(case, curve.X) - y) ** 2) for case in cases])
    test = np.array([curve.error_on_new_data(fitted(case, curve.GRID)) for case in cases])
    held_out = np.array([tb.selection.leave_one_out(case).mse for case in cases])
    best = tb.selection.best_prior_sd(curve.features(curve.X), y, noise_sd=curve.NOISE_SD)
    by_evidence = tb.penalties.ridge_penalty(best.prior_sd, "sklearn", noise_sd=curve.NOISE_SD)
    chosen = {
        "test error": ALPHAS[test.argmin()],
        "leave-one-out": ALPHAS[held_out.argmin()],
        "evidence": float(by_evidence),
    }
    canvas, (left, right) = figure(columns=2)
    left.loglog(ALPHAS, training, c=MUTED, label="training")
    left.loglog(ALPHAS, test, c="black", label="test")
    left.loglog(ALPHAS, held_out, c=PALETTE[2], label="leave-one-out")
    left.set(xlabel="alpha", ylabel="mean squared error", ylim=(0.5, 300))
    canvas.legend(loc="outside upper left", ncols=3)
    right.semilogx(ALPHAS, [case.exact.log_evidence.value for case in cases], c=EXACT)
    right.set(xlabel="alpha", ylabel="log evidence")
    for axis in (left, right):
        for alpha, colour in zip(chosen.values(), ["black", PALETTE[2], EXACT], strict=True):
            axis.axvline(alpha, c=colour, ls=":", lw=1)
    study.figure("errors", canvas, "The dotted lines mark the best alpha of each curve's colour.")
    reached = [curve.error_on_new_data(fitted(model(y, a), curve.GRID)) for a in chosen.values()]
    columns = {"chosen by": list(chosen), "alpha": list(chosen.values()), "test error": reached}
    study.table(
        pd.DataFrame(columns),
        f"The three choices; the noise alone gives an error of {curve.NOISE_SD**2:g}",
        formats={"alpha": ".2g", "test error": ".2f"},
    )

    study.claim(
        f"The training error only rises with the penalty. The test error falls from {test[0]:.1f} "
        f"to {test.min():.1f} and rises again, to {test[-1]:.1f}.",
        holds=np.all(np.diff(training) > 0) and test.min() < min(test[0], test[-1]),
    )
    study.claim(
        f"Without seeing any test data, leave-one-out reaches a test error of {reached[1]:.1f} "
        f"and the evidence {reached[2]:.1f}: both beat either extreme.",
        holds=max(reached) < min(test[0], test[-1]),
    )


def densities(study: Study) -> None:
    normal, laplace, w = stats.norm(), stats.laplace(scale=0.5**0.5), np.linspace(-4, 4, 401)
    canvas, (left, right) = figure(columns=2, height=2.6)
    for prior, colour, label in [(normal, L2, "normal (L2)"), (laplace, L1, "Laplace (L1)")]:
        left.plot(w, prior.pdf(w), c=colour, label=label)
        right.plot(w, prior.logpdf(0) - prior.logpdf(w), c=colour)
    left.set(xlabel="w", ylabel="prior density")
    right.set(xlabel="w", ylabel="penalty: −log density, from 0")
    left.legend()
    study.figure("priors", canvas, "The two priors at variance 1, and the penalties that they are.")
    near, far = np.transpose([(2 * p.cdf(0.1) - 1, 2 * p.sf(3)) for p in (laplace, normal)])
    study.claim(
        f"At equal variance the Laplace prior expects more coefficients near zero than the normal "
        f"({near[0]:.0%} against {near[1]:.0%} within 0.1 sd), and more far out ({far[0]:.1%} "
        f"against {far[1]:.1%} beyond 3 sd).",
        holds=near[0] > near[1] and far[0] > far[1],
    )


def ridge_path(X: Any, y: Array, alphas: Array) -> Array:
    """The posterior means, a row for each alpha."""
    table = tb.cases.in_chunks([(X, y)])  # summarised once for all the alphas
    cases = (tb.cases.ridge(table, prior_sd=a**-0.5, noise_sd=1, intercept=None) for a in alphas)
    return np.array([case.exact.mean["w"] for case in cases])


def paths(study: Study) -> None:
    X, y = diabetes()
    found = {
        "L2 (ridge)": ridge_path(X, y, np.logspace(6, -2, 60)),
        "L1 (lasso)": lars_path(X.to_numpy(), y, method="lasso")[2].T,
    }
    canvas, axes = figure(columns=2, height=3.6, sharey=True)
    for axis, (name, path) in zip(axes, found.items(), strict=True):
        size = np.abs(path).sum(axis=1)
        for index, column in enumerate(X.columns):
            style = {"c": PALETTE[index % 5], "ls": "-" if index < 5 else "--"}
            axis.plot(size / size[-1], path[:, index], label=column, **style)
        axis.set(title=name, xlabel="‖w‖₁, as a share of least squares'")
    axes[0].set_ylabel("coefficient")
    canvas.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
    study.figure("paths", canvas, "MAP estimates on the diabetes data, as the penalty relaxes.")
    of_ridge, of_lasso = (np.count_nonzero(path, axis=1) for path in found.values())
    first = X.columns[np.argsort((found["L1 (lasso)"] != 0).argmax(axis=0))[:3]]
    study.claim(
        f"Ridge keeps all {of_ridge.min()} coefficients at every penalty. The lasso lets them in "
        f"one at a time, starting with {', '.join(f'`{name}`' for name in first)}.",
        holds=of_ridge.min() == X.shape[1] and set(of_lasso) == set(range(X.shape[1] + 1)),
    )


def corners(study: Study) -> None:
    X, y = diabetes()
    X = X[["bmi", "s6"]].to_numpy()
    unpenalised = np.linalg.lstsq(X, y)[0]
    found = {1: Lasso(25, fit_intercept=False, tol=1e-12).fit(X, y).coef_}
    found[2] = ridge_path(X, y, np.array([700.0]))[0]
    angle = np.linspace(0, 2 * np.pi, 361)
    circle = np.stack([np.cos(angle), np.sin(angle)])
    ellipse = np.linalg.solve(np.linalg.qr(X).R, circle)  # where RSS is 1 above its least value

    canvas, axes = figure(columns=2, height=3.6, sharex=True, sharey=True)
    touches = []
    for axis, (power, w), colour in zip(axes, found.items(), [L1, L2], strict=True):
        edge = circle * np.linalg.norm(w, power) / np.linalg.norm(circle, power, axis=0)
        reach = np.linalg.norm(X @ (w - unpenalised))
        touches.append(np.linalg.norm(X @ (edge.T - unpenalised).T, axis=0).min() / reach)
        axis.fill(*edge, c=colour, alpha=0.4)
        for share in (1 / 3, 2 / 3, 1):
            axis.plot(*(unpenalised[:, None] + share * reach * ellipse), c=MUTED, lw=share)
        axis.plot(*unpenalised, "x", c="black", label="least squares")
        axis.plot(*w, "o", c="black", label="penalised fit")
        axis.axhline(0, c="black", lw=0.5)
        axis.set(title=f"L{power}", xlabel="coefficient of bmi", aspect="equal")
    axes[0].set_ylabel("coefficient of s6")
    axes[0].legend(loc="upper left")
    study.figure("corners", canvas, "Contours of the RSS grow until they meet a diamond or a disc.")
    study.claim(
        "With two coefficients, the contours of the RSS meet the L1 diamond at a corner, where "
        f"`s6` is exactly {found[1][1]:g}. The L2 disc has none, and is met at {found[2][1]:.1f}.",
        holds=found[1][1] == 0 < found[2][1] and np.allclose(touches, 1, atol=1e-3),
    )


if __name__ == "__main__":
    run_script(run)

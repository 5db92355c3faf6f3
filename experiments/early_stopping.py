"""Why early stopping works, and where it stops being ridge.

Why does a fit predict better if it is stopped before it converges? Gradient descent from zero
learns the directions in which the data are strong first, and those in which they are mostly noise
last. Stopping after t steps of size η is therefore much like ridge with the penalty 1/(ηt). It is
exactly the posterior mean under another Gaussian prior.
"""

from typing import NamedTuple

import numpy as np

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.analytic.early_stopping import descend, ridge_shrinkage, shrinkage
from twinbayes.experiments._data import curve
from twinbayes.reports import EXACT, MUTED, PALETTE, SAMPLED, Study, figure
from twinbayes.values import Array

FEATURES = curve.features(curve.X)
CENTRED = FEATURES - FEATURES.mean(axis=0)
ON_GRID = curve.features(curve.GRID) - FEATURES.mean(axis=0)
LEFT, SINGULAR, RIGHT = np.linalg.svd(CENTRED, full_matrices=False)
STEP = 0.5 / SINGULAR[0] ** 2
TIMES = np.unique(np.logspace(0, 12, 97).round())
STOP = 100
DESCENT, RIDGE = EXACT, PALETTE[2]


class Error(NamedTuple):
    """The parts of the test error that a fit adds to the noise, averaged over data sets."""

    squared_bias: Array
    variance: Array

    @property
    def total(self) -> Array:
        return curve.NOISE_SD**2 + self.squared_bias + self.variance


def run(study: Study) -> None:
    study.text(
        f"The model is a polynomial of degree {curve.DEGREE} on {curve.ROWS} noisy points of a "
        f"parabola. A step is w ← w + η Xᵀ(y − X w) on the centred data, with η = {STEP:.3g}. "
        "Ridge minimises the residual sum of squares plus alpha ‖w‖²."
    )
    y = curve.observe(study.rng())
    why(study, y)
    likeness(study, y)
    exact_prior(study, y)
    limits(study)


def both_shares(steps: Array) -> tuple[Array, Array]:
    """The shrinkage by descent and by its ridge: a row for each t, a column for each direction."""
    t = steps[:, None]
    return shrinkage(SINGULAR, STEP, t), ridge_shrinkage(SINGULAR, 1 / (STEP * t))


def coefficients(shares: Array, y: Array) -> Array:
    return (shares * (LEFT.T @ y) / SINGULAR) @ RIGHT


def expected_error(shares: Array) -> Error:
    """The fit is linear in y, so both parts are exact."""
    truth = curve.truth(curve.X)
    bias = truth.mean() + coefficients(shares, truth) @ ON_GRID.T - curve.truth(curve.GRID)
    gains = np.mean((ON_GRID @ RIGHT.T / SINGULAR) ** 2, axis=0)
    return Error(
        np.mean(bias**2, axis=-1), curve.NOISE_SD**2 * (1 / curve.ROWS + shares**2 @ gains)
    )


def why(study: Study, y: Array) -> None:
    study.section("Why it works")
    signal = np.abs(LEFT.T @ curve.truth(curve.X))
    stopped, penalised = map(expected_error, both_shares(TIMES))
    canvas, (left, right) = figure(columns=2)
    left.loglog(SINGULAR, signal, "o", c="black", label="the true curve")
    left.loglog(SINGULAR, np.abs(LEFT.T @ y), "x", c=SAMPLED, label="the observed y")
    left.axhline(curve.NOISE_SD, c=MUTED, ls="--", label="noise sd")
    left.set(xlabel="singular value s of X", ylabel="size along that direction")
    left.legend()
    right.semilogx(TIMES, stopped.total, c=DESCENT, label="descent")
    right.semilogx(TIMES, stopped.squared_bias, ":", c=DESCENT, label="its squared bias")
    right.semilogx(TIMES, stopped.variance, "--", c=DESCENT, label="its variance")
    right.semilogx(TIMES, penalised.total, c=RIDGE, label="ridge, alpha = 1/(ηt)")
    right.set(xlabel="steps t", ylabel="expected test error", ylim=(0, None))
    right.legend(loc="upper center")
    study.figure(
        "why",
        canvas,
        "Left: the signal is in the strong directions of X, and the noise is in them all. "
        "Right: so the error on new data falls at first, and then rises.",
    )

    loud, needed = signal > curve.NOISE_SD, 1 / (STEP * SINGULAR**2)
    study.claim(
        "Descent needs about 1/(ηs²) steps to learn a direction of X with singular value s: from "
        f"{needed[0]:.0f} for the strongest to {needed[-1]:.0e} for the weakest. The signal "
        f"exceeds the noise only in the {loud.sum()} strongest of the {loud.size}.",
        holds=loud[: loud.sum()].all() and loud.sum() < loud.size / 2,
    )
    best = stopped.total.argmin()
    study.claim(
        "The first steps remove bias, and the later ones add variance. The test error is least, "
        f"{stopped.total[best]:.2f}, after about {TIMES[best]:.0f} steps, and rises to "
        f"{stopped.total[-1]:.1f} at convergence. The best ridge has {penalised.total.min():.2f}.",
        holds=np.all(np.diff(stopped.variance) >= 0)
        and stopped.total[best] < min(stopped.total[0], stopped.total[-1]) / 2,
    )


def likeness(study: Study, y: Array) -> None:
    study.section("Much like ridge")
    steps = np.arange(1, 3001)
    iterates, (stopped, penalised) = descend(CENTRED, y, STEP, steps[-1])[1:], both_shares(steps)
    canvas, (left, right) = figure(columns=2)
    for power, colour in enumerate(PALETTE[:4]):
        left.semilogx(steps, iterates[:, power], c=colour, label=["x", "x²", "x³", "x⁴"][power])
        left.semilogx(steps, coefficients(penalised, y)[:, power], "--", c=colour)
    left.set(xlabel="steps t", ylabel="coefficient")
    left.legend()
    s = np.geomspace(1e-4, SINGULAR[0], 200)
    for t, colour in zip([10, 1000, 100_000], PALETTE[4:], strict=True):
        right.semilogx(s, shrinkage(s, STEP, t), c=colour, label=f"t = {t:,}")
        right.semilogx(s, ridge_shrinkage(s, 1 / (STEP * t)), "--", c=colour)
    right.set(xlabel="singular value s", ylabel="share of least squares reached")
    right.legend()
    study.figure("paths", canvas, "Descent (solid) beside ridge with alpha = 1/(ηt) (dashed).")
    study.claim(
        "Along each direction descent reaches the share 1 − (1 − ηs²)ᵗ of least squares, and "
        f"ridge s² / (s² + alpha). With alpha = 1/(ηt) they agree on the weak directions, and "
        f"descent is ahead on the others, by {np.max(stopped - penalised):.2f} at most.",
        holds=np.allclose(iterates, coefficients(stopped, y))
        and np.allclose(stopped[:, -1] / penalised[:, -1], 1)
        and np.all(stopped >= penalised),
    )


def exact_prior(study: Study, y: Array) -> None:
    study.section("The exact prior")
    case = tb.cases.early_stopping(FEATURES, y, step_size=STEP, steps=STOP, noise_sd=curve.NOISE_SD)
    result = study.check(f"The prior of {STOP} steps", case)
    iterate = descend(CENTRED, y, STEP, STOP)[-1]
    sd, of_ridge = case.data["prior_sd"], curve.NOISE_SD * np.sqrt(STEP * STOP)
    canvas, (left, right) = figure(columns=2)
    curve.draw_fit(left, y, case, result, curve.features(curve.GRID))
    stopped = y.mean() + ON_GRID @ iterate
    left.plot(curve.GRID[::10], stopped[::10], "+", c=SAMPLED, label=f"descent, step {STOP}")
    left.legend(loc="upper left")
    right.loglog(SINGULAR, sd, "o-", c=DESCENT, label="early stopping")
    right.axhline(of_ridge, c=RIDGE, label="ridge, alpha = 1/(ηt)")
    right.set(xlabel="singular value s", ylabel="prior sd along that direction")
    right.legend()
    study.figure("prior", canvas, f"The posterior and the prior that {STOP} steps stand for.")
    gap = np.abs(case.exact.mean["w"] - iterate).max()
    study.claim(
        "Give each direction the prior variance σ² ((1 − ηs²)⁻ᵗ − 1) / s². Then the posterior mean "
        f"is the t-th iterate, here to {gap:.0e}, and early stopping gains error bars.",
        holds=gap < 1e-9,
    )
    study.claim(
        f"Unlike ridge's, the prior of {STOP} steps depends on X. In the weak directions its sd is "
        f"ridge's, σ√(ηt) = {of_ridge:.2f}. In the strongest it is {sd[0]:.0e}: no restraint.",
        holds=np.isclose(sd[-1], of_ridge) and sd[0] > 1e6 * of_ridge,
    )


def limits(study: Study) -> None:
    study.section("Where the likeness stops")
    steps, strongest = np.arange(1, 31), SINGULAR[0]
    stopped, penalised = (shares[:, 0] for shares in both_shares(steps))
    long_step = 1.8 / strongest**2
    overshooting = shrinkage(strongest, long_step, steps)
    canvas, (left, right) = figure(columns=2, height=2.8)
    left.semilogy(steps, 1 - stopped, c=DESCENT, label="descent")
    left.semilogy(steps, 1 - penalised, c=RIDGE, label="ridge")
    left.set(xlabel="steps t", ylabel="share not yet reached", title="η = 0.5/s²")
    left.legend()
    right.plot(steps, overshooting, ".-", c=DESCENT)
    right.plot(steps, ridge_shrinkage(strongest, 1 / (long_step * steps)), c=RIDGE)
    right.axhline(1, c=MUTED, lw=0.8)
    right.set(xlabel="steps t", ylabel="share reached", title="η = 1.8/s²")
    study.figure("limits", canvas, "The strongest direction, with a short step and a long one.")
    study.claim(
        "Descent closes in on a strong direction geometrically, and ridge only as 1/t. After "
        f"{steps[-1]} steps they lack {1 - stopped[-1]:.0e} and {1 - penalised[-1]:.2f} of it.",
        holds=1 - stopped[-1] < 1e-6 * (1 - penalised[-1]),
    )
    study.claim(
        f"A step between 1/s² and 2/s² converges, but overshoots, to {overshooting.max():.1f} "
        "times least squares. No Gaussian prior about zero does that: it can only shrink.",
        holds=overshooting.max() > 1 and abs(overshooting[-1] - 1) < 0.01,
    )


if __name__ == "__main__":
    run_script(run)

"""Which polynomial? Model selection by evidence and by cross-validation.

21 noisy points come from a parabola. Which of the polynomials of degree 0 to 14 should we choose?
Maximum likelihood always takes the largest. The evidence and cross-validation do not, because they
score a model on what it predicts and not on what it can fit.
"""

import arviz as az
import numpy as np
import pandas as pd
from numpy.polynomial import legendre
from scipy import stats
from sklearn.model_selection import KFold

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.experiments._data import curve
from twinbayes.reports import EXACT, MUTED, PALETTE, SAMPLED, Study, figure
from twinbayes.values import Array

DEGREES = range(curve.DEGREE + 1)
SHOWN = (1, curve.TRUE_DEGREE, curve.DEGREE)
PRIOR_SD, INTERCEPT = 5.0, (0.0, 10.0)
REPEATS = 30


def run(study: Study) -> None:
    study.text(
        f"Each model has Legendre polynomials up to its degree, with a normal prior of sd "
        f"{PRIOR_SD:g} on each coefficient. The noise sd, {curve.NOISE_SD:g}, is known."
    )
    y = curve.observe(study.rng())
    cases = [model(y, degree) for degree in DEGREES]
    results = [
        study.check(f"Degree {degree}", case, brief=degree != curve.DEGREE)
        for degree, case in enumerate(cases)
    ]
    fits(study, y, cases, results)
    criteria(study, y, results)
    repeats(study)
    razor(study, y, cases, results)


def features(x: Array, degree: int) -> Array:
    """Columns beyond the degree are zero. They change nothing, and all twins share one compile."""
    return legendre.legvander(x, curve.DEGREE)[:, 1:] * (np.arange(curve.DEGREE) < degree)


def model(y: Array, degree: int) -> tb.Case:
    X = features(curve.X, degree)
    return tb.cases.ridge(X, y, prior_sd=PRIOR_SD, noise_sd=curve.NOISE_SD, intercept=INTERCEPT)


def least_squares(y: Array, degree: int, x: Array) -> Array:
    return legendre.legval(x, legendre.legfit(curve.X, y, degree))


def scores(y: Array, rng: np.random.Generator) -> pd.DataFrame:
    """Four log probabilities of y, a row for each degree."""
    folds = list(KFold(5, shuffle=True, random_state=rng.integers(2**32)).split(y))
    rows = []
    for degree in DEGREES:
        case, fitted = model(y, degree), least_squares(y, degree, curve.X)
        rows.append(
            {
                "maximum likelihood": stats.norm.logpdf(y, fitted, curve.NOISE_SD).sum(),
                "evidence": case.exact.log_evidence.value,
                "5-fold": tb.selection.cross_validate(case, folds).log_score,
                "leave-one-out": tb.selection.leave_one_out(case).log_score,
            }
        )
    return pd.DataFrame(rows).rename_axis("degree")


def psis(y: Array, degree: int, result: tb.Result) -> tuple[float, float, bool]:
    """ArviZ's leave-one-out from the draws, its Monte Carlo error, and whether it trusts it."""
    fitted = curve.sampled_curves(result, features(curve.X, degree))
    pointwise = stats.norm.logpdf(y, fitted, curve.NOISE_SD).reshape(4, -1, y.size)
    found = az.loo(az.from_dict({"log_likelihood": {"y": pointwise}}), reff=1.0)
    weights = np.exp(pointwise.min(axis=(0, 1)) - pointwise)
    error = az.mcse((weights / weights.mean(axis=(0, 1))).sum(axis=-1))  # by the delta method
    return found.elpd, float(error), not found.warning


def fits(study: Study, y: Array, cases: list[tb.Case], results: list[tb.Result]) -> None:
    study.section("Too simple, right and too flexible")
    canvas, axes = figure(columns=len(SHOWN), height=2.9, sharey=True)
    for axis, degree in zip(axes, SHOWN, strict=True):
        curve.draw_fit(axis, y, cases[degree], results[degree], features(curve.GRID, degree))
        fitted = least_squares(y, degree, curve.GRID)
        axis.plot(curve.GRID, fitted, "--", c=PALETTE[2], lw=1, label="maximum likelihood")
        axis.set_title(f"degree {degree}")
    canvas.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    study.figure(
        "fits",
        canvas,
        "Three of the polynomials. The largest fits the points best, and the true curve badly.",
    )


def criteria(study: Study, y: Array, results: list[tb.Result]) -> None:
    study.section("Four criteria")
    table = scores(y, study.rng())
    sampled = [result.log_evidence.value if result.log_evidence else np.nan for result in results]
    by_degree = [psis(y, degree, result) for degree, result in enumerate(results)]
    loo, error, trusted = map(np.array, zip(*by_degree, strict=True))
    canvas, axes = figure(columns=4, height=2.9, sharey=True)
    for axis, (name, values) in zip(axes, table.items(), strict=True):
        axis.plot(values, c=EXACT, label="exact")
        axis.axvline(values.idxmax(), c=MUTED, lw=0.8)
        axis.set(title=f"{name}: {values.idxmax()}", xlabel="degree", xticks=DEGREES[::2])
    axes[1].plot(sampled, "o", c=SAMPLED, ms=4)
    axes[3].plot(
        table.index[trusted], loo[trusted], "o", c=SAMPLED, ms=4, label="from PyMC's draws"
    )
    doubt = "the same, where ArviZ warns"
    axes[3].plot(
        table.index[~trusted], loo[~trusted], "o", c=SAMPLED, ms=4, mfc="none", label=doubt
    )
    axes[0].set(ylabel="log probability of y", ylim=(table.iloc[2:].min(axis=None) - 15, None))
    canvas.legend(*axes[3].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    study.figure("criteria", canvas, "Each criterion by degree, with its choice. Higher is better.")
    shown = table.assign(**{"PSIS-LOO": loo, "its Monte Carlo se": error, "trusted": trusted})
    study.table(
        shown,
        "The criteria, and ArviZ's estimate of the last from the draws (PSIS-LOO)",
        errors={"PSIS-LOO": "its Monte Carlo se"},
        formats=".2f",
    )

    study.claim(
        "The maximised likelihood rises with every degree, since each model contains the last.",
        holds=table["maximum likelihood"].is_monotonic_increasing,
    )
    gap = abs(loo - table["leave-one-out"].to_numpy())
    study.claim(
        f"PSIS-LOO on PyMC's draws is within {gap[trusted].max(initial=0):.2f} nats of exact "
        f"leave-one-out at the {trusted.sum()} degrees where ArviZ trusts it. Where it warns, "
        f"because single points decide the fit, it is off by up to {gap.max():.1f}.",
        holds=np.all(gap[trusted] < 5 * error[trusted]) and not trusted[gap.argmax()],
    )


def repeats(study: Study) -> None:
    study.section(f"The choices on {REPEATS} more data sets")
    rng = study.rng()
    choices = pd.DataFrame([scores(y, rng).idxmax() for y in curve.observe(rng, REPEATS)])
    bins = pd.IntervalIndex.from_breaks([-1, 1, 2, 4, 13, 14])
    counts = pd.DataFrame(
        {name: pd.cut(chosen, bins).value_counts() for name, chosen in choices.items()}
    )
    counts = counts.sort_index().set_axis(["0 or 1", "2 (true)", "3 or 4", "5 to 13", "14"])
    study.table(counts.T.rename_axis("criterion").reset_index(), "How often each degree is chosen")
    modest = choices.drop(columns="maximum likelihood").isin([2, 3, 4]).sum()
    study.claim(
        f"Maximum likelihood takes degree 14 in {counts.iloc[-1, 0]} of {REPEATS} data sets. "
        f"The evidence takes a degree from 2 to 4 in {modest['evidence']}, 5-fold cross-validation "
        f"in {modest['5-fold']} and leave-one-out in {modest['leave-one-out']}.",
        holds=counts.iloc[-1, 0] == REPEATS and modest.min() > REPEATS / 2,
    )


def razor(study: Study, y: Array, cases: list[tb.Case], results: list[tb.Result]) -> None:
    study.section("Model probabilities and Occam's razor")
    exact = tb.rank_models({str(d): case.exact.log_evidence for d, case in enumerate(cases)})
    sampled = tb.rank_models(
        {str(d): r.log_evidence for d, r in enumerate(results) if r.log_evidence}
    )
    canvas, (left, right) = figure(columns=2)
    left.bar(
        sampled.index.astype(int),
        sampled.probability,
        color=SAMPLED,
        alpha=0.45,
        label="from PyMC's draws",
    )
    left.plot(exact.index.astype(int), exact.probability, "o", c=EXACT, ms=4, label="exact")
    left.set(xlabel="degree", ylabel="posterior probability", xticks=DEGREES[::2])
    left.legend()

    factors = np.linspace(0, 3.5, 36)
    spread = np.array([[model(k * y, d).exact.log_evidence.value for k in factors] for d in SHOWN])
    for degree, line, colour in zip(SHOWN, spread, PALETTE[2:], strict=False):
        right.plot(factors, line, c=colour, label=f"degree {degree}")
    right.axvline(1, c=MUTED, lw=0.8)
    right.set(xlabel="k: the data set is k times the observed y", ylabel="log evidence")
    right.set_ylim(spread[-1].min() - 25, spread.max() + 3)
    right.legend()
    study.figure(
        "razor",
        canvas,
        "Left: the degrees start with equal probabilities. "
        "Right: the evidence along a line of data sets, from all zeros to wild ones.",
    )
    gap = (exact.probability - sampled.probability).abs().max()
    study.claim(
        f"Degree {exact.index[0]} has posterior probability {exact.probability.iloc[0]:.3f}, and "
        f"degree 14 has {exact.probability['14']:.0e}. The probabilities from PyMC's draws are "
        f"within {gap:.0e} of the exact ones.",
        holds=exact.index[0] != "14" and gap < 1e-3,
    )
    stiff, right_degree, supple = spread
    study.claim(
        "Each model's evidence integrates to 1 over all data sets, so a flexible model has to "
        f"spread it thin. On plain data (all zeros) degree 14 is {stiff[0] - supple[0]:.0f} nats "
        f"below degree 1; on wild data ({factors[-1]:g} times the observed) it is "
        f"{supple[-1] - right_degree[-1]:.0f} above degree 2.",
        holds=stiff[0] > right_degree[0] > supple[0] and supple[-1] > right_degree[-1] > stiff[-1],
    )


if __name__ == "__main__":
    run_script(run)

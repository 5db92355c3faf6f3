"""The verdict against references that are noisy or wrong, on large and resampled fits. No PyMC."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal, special, stats

import twinbayes as tb
from twinbayes._verdict import chains

LEVEL = 1e-4


def markov(size, lag, rng, draws=1000):
    """Standard normal chains, whose ESS is (1 − lag) / (1 + lag) of their length."""
    noise = rng.standard_normal((4, draws + 100, size))
    return signal.lfilter([np.sqrt(1 - lag**2)], [1, -lag], noise, axis=1)[:, 100:]


def pooled(size, rng, points=30_000, *, weighs=True, derived=None):
    """N(0, I) as a pool of points shows it, from a normal proposal that is 20% wider."""
    pool = rng.standard_normal((points, size))
    weighed = points * (1.2**2 / np.sqrt(2 * 1.2**2 - 1)) ** size  # to be worth so many

    def log_density(point, sd=1.0):
        return stats.norm.logpdf(point["x"], 0, sd).sum(axis=-1)

    return tb.Reference(
        {"x": stats.norm(pool.mean(axis=0), pool.std(axis=0)), **(derived or {})},
        tb.Estimate(0.0, diagnostics={"points": weighed}),
        log_density=log_density,
        sample=lambda n, rng: {"x": rng.choice(pool, n)},
        cdf_error=0.5 / np.sqrt(points),
        source="density",
        doubts=(),
        effective_draws=points,
        log_weight=(lambda x: log_density(x) - log_density(x, 1.2)) if weighs else None,
    )


def judge(reference, level=LEVEL, **draws):
    return tb.compare(reference, draws, level=level)


def test_the_diagnostics_are_arvizs():
    rng = np.random.default_rng(1)
    x = np.concatenate([markov(2, lag, rng) for lag in (-0.4, 0.0, 0.9)], axis=-1)
    x[..., 0], x[0, :, 3] = x[..., 0].round(), 1.3 * x[0, :, 3]
    axes = {"chain_axis": 0, "draw_axis": 1}
    assert chains.r_hat(x) == pytest.approx(array_stats.rhat(x, **axes), abs=1e-5)
    assert chains.ess(x, 0, "bulk") == pytest.approx(array_stats.ess(x, **axes), rel=0.05)


@pytest.mark.slow
def test_a_small_pool_does_not_fail_many_right_draws():
    """The draws are worth more than the reference here, so its noise is what a test would see."""
    rng, runs, level = np.random.default_rng(1), 8, 0.05
    results = [
        judge(pooled(40, rng, 2600), level, x=rng.standard_normal((4, 2500, 40)))
        for _ in range(runs)
    ]
    assert sum(r.verdict != "pass" for r in results) <= stats.binom.isf(LEVEL, runs, level)


def test_the_same_noise_unstated_would_fail_them():
    rng = np.random.default_rng(1)
    noisy = pooled(40, rng, 2600)
    unstated = tb.Reference(noisy.marginals, noisy.log_evidence, sample=noisy.sample)
    assert judge(unstated, 0.05, x=rng.standard_normal((4, 2500, 40))).verdict == "fail"


@pytest.mark.slow
def test_a_quarter_sd_in_one_of_ninety_is_found_at_an_ess_of_1000():
    rng, runs = np.random.default_rng(2), 6
    reference, found = pooled(90, rng), 0
    for _ in range(runs):
        result = judge(reference, 0.01, x=markov(90, 0.6, rng) + 0.25 * (np.arange(90) == 17))
        found += result.verdict == "fail" and result.worst[0] == "x[17]"
    assert found >= stats.binom.ppf(LEVEL, runs, 0.95)


def test_the_worst_of_many_healthy_elements_does_not_bar_a_pass():
    rng = np.random.default_rng(3)
    exact = tb.Reference({"x": stats.norm(np.zeros(600))}, tb.Estimate(0.0))
    result = judge(exact, x=markov(600, 0.72, rng))
    assert result.diagnostics.r_hat > chains.MOST_R_HAT
    assert result.diagnostics.ess < 400
    assert result.verdict == "pass"


@pytest.mark.parametrize("fault", ["slow", "apart", "wide"])
def test_one_unhealthy_element_among_many_does(fault):
    rng = np.random.default_rng(3)
    x = markov(200, 0.3, rng)
    if fault == "slow":
        x[..., 5] = markov(1, 0.9, rng)[..., 0]
    else:
        x[:2, :, 5] = x[:2, :, 5] + 0.2 if fault == "apart" else 1.25 * x[:2, :, 5]
        x[2:, :, 5] = x[2:, :, 5] - 0.2 if fault == "apart" else 0.75 * x[2:, :, 5]
    result = judge(tb.Reference({"x": stats.norm(np.zeros(200))}, tb.Estimate(0.0)), x=x)
    assert result.verdict == "inconclusive"
    assert "in x[5]" in result.reason


def test_resampled_copies_count_once():
    """As from SMC, or from Pathfinder's importance resampling: no autocorrelation shows them."""
    rng = np.random.default_rng(4)
    reference = pooled(20, rng)

    def resampled(distinct, shift=0.0):
        return judge(reference, x=rng.choice(rng.normal(shift, 1, (distinct, 20)), (1, 8000)))

    right, scarce = resampled(700), resampled(60)
    assert right.verdict == "pass"
    assert right.diagnostics.ess == pytest.approx(1 / (1 / 700 + 1 / 8000), rel=0.1)
    assert scarce.verdict != "pass"
    assert "copies" in scarce.reason
    assert resampled(700, shift=0.3).verdict == "fail"


def test_a_chain_that_stays_put_is_not_counted_twice():
    x = np.repeat(np.random.default_rng(4).standard_normal((4, 500, 2)), 3, axis=1)
    assert chains.repeat_chance(x) == 0


def test_thousands_of_deterministic_elements_take_no_power_from_the_parameters():
    rng = np.random.default_rng(5)
    angles = np.linspace(0, 1, 2000)
    design = np.stack([np.cos(angles), np.sin(angles)])
    reference = pooled(2, rng, derived={"line": stats.norm(np.zeros(2000))})
    x = rng.standard_normal((4, 250, 2))
    alone, together = judge(reference, x=x), judge(reference, x=x, line=x @ design)
    assert (alone.verdict, together.verdict) == ("pass", "pass")
    shifts = [float(r.reason.split("shift of ")[1].split()[0]) for r in (alone, together)]
    assert shifts[1] < 1.1 * shifts[0]
    wrong = judge(reference, x=x, line=x @ design + 0.4 * (np.arange(2000) == 77))
    assert (wrong.verdict, wrong.worst[0]) == ("fail", "line[77]")


def test_deterministics_that_are_constant_or_undefined_are_no_fault():
    rng = np.random.default_rng(6)
    x = rng.standard_normal((4, 1000, 2))
    derived = {"zero": stats.norm(0, 1e-16), "log": stats.norm(np.nan), "one": stats.randint(1, 2)}
    with np.errstate(invalid="ignore"):
        values = {"zero": (x[..., 0] + 7) - 7 - x[..., 0], "log": np.log(x[..., 0])}
    reference = pooled(2, rng, derived=derived)
    result = judge(reference, x=x, one=np.ones((4, 1000)), **values)
    assert result.verdict == "pass"
    assert "zero, log" in result.reason
    assert judge(reference, x=x, one=np.full((4, 1000), 2), **values).verdict == "fail"


def with_unseen_mode(reference, weight):
    """The model has a second mode at x = 12, which the reference did not find."""

    def log_density(point):
        first, second = (stats.norm.logpdf(point["x"], at).sum(axis=-1) for at in (0, 12))
        return np.logaddexp(first, second + np.log(weight))

    def log_weight(point):
        return log_density(point) - stats.norm.logpdf(point["x"], 0, 1.2).sum(axis=-1)

    weighs = reference.log_weight and log_weight
    return tb.Reference(**vars(reference) | {"log_density": log_density, "log_weight": weighs})


@pytest.mark.parametrize("weighs", [True, False], ids=["weights", "no weights"])
@pytest.mark.parametrize("share", [0.03, 0.5, 1.0])
def test_a_mode_that_the_reference_missed_never_fails_the_sampler(weighs, share):
    rng = np.random.default_rng(7)
    reference = pooled(3, rng, weighs=weighs)
    x = rng.standard_normal((4, 1000, 3)) + 12 * (rng.random((4, 1000, 1)) < share)
    result = judge(with_unseen_mode(reference, share / (1.001 - share)), x=x)
    assert result.verdict == "inconclusive"
    assert "missed a mode" in result.reason
    assert judge(with_unseen_mode(reference, 1e-12), x=x).verdict == "fail"


def test_one_wild_draw_fails_even_against_a_noisy_reference():
    rng = np.random.default_rng(8)
    reference, x = pooled(3, rng), rng.standard_normal((4, 1000, 3))
    assert judge(reference, x=x).verdict == "pass"
    x[1, 333, 2] = 20
    assert "next to no density, at x[2] = 20" in judge(reference, x=x).reason


class TwoModes:
    """Unit normals at −5 and 5, for each of two elements."""

    def __init__(self, upper):
        self.upper, self.grid = upper, np.linspace(-12, 12, 4801)

    def mean(self):
        return np.full(2, 10 * self.upper - 5)

    def std(self):
        return np.full(2, np.sqrt(1 + 100 * self.upper * (1 - self.upper)))

    def cdf(self, x):
        return (1 - self.upper) * special.ndtr(x + 5) + self.upper * special.ndtr(x - 5)

    def ppf(self, q):
        return np.interp(q, self.cdf(self.grid), self.grid) + np.zeros(2)


def two_modes(upper, widths=1.0):
    """The density has the modes (−5, 5) and (5, −5), which mirror each other at equal widths."""

    def log_density(point):
        modes = stats.norm([-5, 5], widths), stats.norm([5, -5])
        return np.logaddexp(*(mode.logpdf(point["mu"]).sum(axis=-1) for mode in modes))

    return tb.Reference({"mu": TwoModes(upper)}, tb.Estimate(0.0), log_density)


def test_a_missed_mode_is_called_that_and_so_is_label_switching():
    noise = np.random.default_rng(9).standard_normal((4, 1000, 2))
    equal, minor = (two_modes(upper) for upper in (0.5, 0.03))
    swapped, together, rare = (
        judge(reference, mu=noise + at)
        for reference, at in ((equal, [-5, 5]), (equal, -5), (minor, -5))
    )
    assert [result.verdict for result in (swapped, together, rare)] == ["fail"] * 3
    assert "label switching" in swapped.reason
    assert "label switching" not in together.reason
    lopsided = judge(two_modes(0.5, widths=1.01), mu=noise + np.array([-5, 5]))
    assert "the density is the same" not in lopsided.reason.lower()
    assert "with 50% of the posterior, that no chain visits" in together.reason
    assert "with 3% of the posterior" in rare.reason
    apart = judge(equal, mu=noise + np.array([[-5, 5], [5, -5]] * 2)[:, None])
    assert apart.verdict == "inconclusive"
    assert "not all chains visit, and this is label switching" in apart.reason


def test_a_tail_that_is_never_entered_fails():
    x = stats.truncnorm(stats.norm.ppf(0.02), np.inf).rvs((4, 1000), np.random.default_rng(10))
    result = judge(tb.Reference({"x": stats.norm()}, tb.Estimate(0.0)), 1e-12, x=x)
    assert result.verdict == "fail"
    assert "no draw of x lies below -2.0" in result.reason


def test_a_reference_in_doubt_says_why():
    rng = np.random.default_rng(11)
    doubtful = tb.Reference(**vars(pooled(2, rng)) | {"doubts": ("The weights of x are wild.",)})
    result = judge(doubtful, x=rng.normal(3, 1, (4, 1000, 2)))
    assert result.verdict == "inconclusive"
    assert "The weights of x are wild." in result.reason
    assert "the largest error is 3 sd" in result.reason
    assert "to_datatree" not in result.reason

"""What the reference decides, and how the reason says it. No model is sampled here."""

import re

import numpy as np
import pytest
import verdict_rates
import xarray as xr
from scipy import stats
from verdict_rates import autoregressive, independent

import twinbayes as tb
from twinbayes.values.draws import as_dataset

LEVEL = 1e-4
HAND_OVER = "result.reference.to_datatree()"


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def normals(size):
    return independent(stats.norm(np.zeros(size))).reference


def judge(x, reference=None, divergences=0):
    diverging = (
        np.arange(x[..., 0].size if x.ndim > 2 else x.size).reshape(x.shape[:2]) < divergences
    )
    groups = {"posterior": {"x": x}, "sample_stats": {"diverging": diverging}}
    tree = xr.DataTree.from_dict({name: as_dataset(group) for name, group in groups.items()})
    return tb.compare(reference or normals(x.shape[-1]), tree, level=LEVEL)


def centred(x):
    """With exactly the right marginals, however slowly the chains move."""
    return stats.norm.ppf((stats.rankdata(x.reshape(4000, -1), axis=0) - 0.5) / 4000).reshape(
        x.shape
    )


def test_poor_diagnostics_do_not_excuse_an_error_that_400_draws_would_show(rng):
    slow = centred(autoregressive(1, 0.98, rng))
    right, wrong = judge(slow), judge(slow + 0.35)
    assert wrong.diagnostics.ess < 100  # at which 0.35 sd is within 3.5 standard errors
    assert (right.verdict, wrong.verdict) == ("inconclusive", "fail")
    assert right.reason.startswith("The largest error is 0")
    for result in (right, wrong):
        assert "effective sample size" in result.reason
        assert HAND_OVER in result.reason


def test_a_short_run_is_held_to_400_draws_in_its_mean_but_not_for_its_holes(rng):
    runs = 10
    verdicts = [judge(rng.standard_normal((4, 40, 2))).verdict for _ in range(runs)]
    assert "pass" not in verdicts
    # At this level each of the four scores of location and spread fails in 0.2% of runs.
    assert verdicts.count("fail") <= stats.binom.isf(LEVEL, runs, 0.01)
    x = rng.standard_normal((4, 40, 1))
    assert judge((x - x.mean()) / x.std() + 0.33).verdict == "fail"  # 4.2 of their own errors


def test_divergences_alone_bar_no_pass(rng):
    x = autoregressive(2, 0.3, rng)
    harmless, harmful = judge(x, divergences=1), judge(x.clip(max=2.3), divergences=7)
    assert (harmless.verdict, harmful.verdict) == ("pass", "fail")
    assert "the 1 divergent transition did no measurable harm" in harmless.reason
    assert HAND_OVER not in harmless.reason
    assert "target_accept" in harmful.reason


@pytest.mark.parametrize("fault", verdict_rates.FAULTS)
def test_a_missing_tail_or_a_nonlinear_dependence_fails(fault, rng):
    size, spoil = verdict_rates.FAULTS[fault]
    x = autoregressive(size, 0.0, rng)
    assert (judge(x).verdict, judge(spoil(x)).verdict) == ("pass", "fail")


def test_a_tail_that_is_only_thinned_is_counted(rng):
    x = rng.standard_normal((4, 5000, 1))
    x = np.where((x > 2.33) & (rng.random(x.shape) < 0.8), rng.uniform(2, 2.33, x.shape), x)
    assert judge(x).verdict == "fail"


def test_dependence_that_no_product_of_three_shows_fails(rng):
    result = judge(verdict_rates.tied_signs(autoregressive(5, 0.0, rng)))
    assert result.verdict == "fail"
    assert "keep to a part of their joint posterior" in result.reason


def test_a_slight_error_in_every_element_shows_in_the_log_density(rng):
    result = judge(1.015 * autoregressive(150, 0.0, rng))
    assert result.verdict == "fail"
    assert "the log densities of the draws lie too low" in result.reason


@pytest.mark.parametrize("with_sum", [True, False])
def test_chains_that_agree_on_each_coin_but_not_on_the_pair_do_not_pass(with_sum, rng):
    def sample(count, rng):
        return {"a": rng.integers(2, size=count), "b": rng.integers(2, size=count)}

    def verdict(a, b):
        draws = {"a": a, "b": b} | ({"sum": a + b} if with_sum else {})
        return tb.compare(coins, draws, level=LEVEL).verdict

    marginals = {"a": stats.bernoulli(0.5), "b": stats.bernoulli(0.5), "sum": stats.binom(2, 0.5)}
    coins = tb.Reference(marginals, tb.Estimate(0.0), sample=sample, derived=("sum",))
    flips = np.tile(np.arange(1000) % 2, (4, 1))
    assert verdict(**sample((4, 1000), rng)) == "pass"
    assert verdict(flips, flips ^ np.array([[0], [0], [1], [1]])) == "inconclusive"
    assert verdict(flips, flips ^ np.array([[0], [0], [0], [1]])) == "fail"


@pytest.mark.parametrize("form", ["%.6g", "%.6f", "%.3g"])
@pytest.mark.parametrize(
    "make",
    [lambda: tb.cases.coin(30, 0, prior=(0.5, 0.5)), lambda: tb.cases.categorical([12, 7, 0])],
)
def test_draws_that_were_printed_are_judged_to_their_digits(make, form, rng):
    exact = make().exact
    theta = exact.draw((4, 1000), rng)["theta"]
    for power, verdict in ((1, "pass"), (1.3, "fail")):
        printed = np.char.mod(form, theta**power).astype(float)
        assert tb.compare(exact, {"theta": printed}, level=LEVEL).verdict == verdict


def test_digits_that_cannot_hold_the_posterior_are_no_pass(rng):
    narrow = tb.Reference({"x": stats.norm(1234.5, 0.02)}, tb.Estimate(0.0))
    result = judge(rng.normal(1234.5, 0.02, (4, 1000)).round(2), narrow)
    assert result.verdict == "inconclusive"
    assert "rounded to 6 digits" in result.reason


@pytest.mark.parametrize(("mean", "sd"), [(9192631770, 0.005), (1e12, 0.01)])
def test_a_narrow_posterior_is_no_constant(mean, sd, rng):
    marginals = {"x": stats.norm(mean, sd), "offset": stats.norm(0, sd)}
    reference = tb.Reference(marginals, tb.Estimate(0.0), derived=("offset",))
    x = rng.normal(mean, sd, (4, 1000))

    def verdict(x, offset):
        return tb.compare(reference, {"x": x, "offset": offset}, level=LEVEL).verdict

    assert verdict(x, x - mean) == "pass"
    assert verdict(x + 10 * sd, x - mean) == "fail"
    assert verdict(x, x - mean + 10 * sd) == "fail"


def test_a_large_constant_is_held_to_its_last_digits(rng):
    reference = tb.Reference({"x": stats.norm(), "c": Constant(9192631770.0)}, tb.Estimate(0.0))
    x = rng.standard_normal((4, 1000))
    draws = ({"x": x, "c": np.full(x.shape, 9192631770.0 + off)} for off in (2e-6, 0.05))
    assert [tb.compare(reference, x, level=LEVEL).verdict for x in draws] == ["pass", "fail"]


class Constant:
    def __init__(self, value):
        self.value = value

    def mean(self):
        return self.value

    def std(self):
        return 0.0

    def cdf(self, x):
        return 1.0 * (x >= self.value)

    def ppf(self, q):
        return np.full(np.shape(q), self.value)


def test_the_reason_opens_with_the_worst_error_in_units_and_in_sds(rng):
    x = 100 + 20 * autoregressive(2, 0.0, rng) * [1, 1.4]
    result = judge(x, independent(stats.norm([100.0, 100], 20)).reference)
    pattern = r"The 95% interval of x\[1\] is (\S+) to (\S+), and should be 61 to 139, "
    pattern += r"an error of (\S+) sd"
    low, high, sds = map(float, re.match(pattern, result.reason).groups())
    ends = np.quantile(x[..., 1], [0.025, 0.975])
    assert [low, high] == pytest.approx(ends, abs=0.6)
    assert sds == pytest.approx(np.abs(ends - [60.8, 139.2]).max() / 20, abs=0.02)
    assert len(re.findall(r"\. [A-Z]|\.$", result.reason)) == 3

    table = result.table.set_index(["variable", "statistic"])
    assert table.loc["x[0]"].exact.tolist() == pytest.approx([100, 20, 60.8, 139.2], abs=0.01)
    assert table.loc["x[1]", "97.5%"].sampled == pytest.approx(ends[1], abs=0.3)
    # The asymptotic error of a quantile; the ESS in it is known to about a tenth.
    se = 20 * np.sqrt(0.025 * 0.975 / 4000) / stats.norm.pdf(1.96)
    assert table.loc["x[0]", "2.5%"].se == pytest.approx(se, rel=0.2)


def test_without_an_sd_the_error_is_a_share_of_the_interval(rng):
    cauchy = tb.Reference({"x": stats.cauchy()}, tb.Estimate(0.0))
    assert "% of its width" in judge(rng.standard_cauchy((4, 1000)) + 1, cauchy).reason


@pytest.mark.slow
def test_a_third_of_an_sd_in_one_of_1000_is_found_against_the_roughest_reference(rng):
    reference, x = verdict_rates.pooled(1000, rng), autoregressive(1000, 1 / 3, rng)
    result = tb.compare(reference, {"x": x + 0.3 * (np.arange(1000) == 7)})
    assert (result.verdict, result.worst[0]) == ("fail", "x[7]")
    assert result.reason.startswith(("The mean of x[7]", "The 95% interval of x[7]"))


@pytest.mark.slow
def test_right_chains_near_the_least_ess_keep_to_the_level(rng):
    runs, level = 20, 0.1
    fails = 0
    for make in verdict_rates.POSTERIORS.values():
        posterior = make()
        for _ in range(runs):
            draws = posterior.from_normal(verdict_rates.sticky(posterior.size, 0.75, rng))
            fails += tb.compare(posterior.reference, draws, level=level).verdict == "fail"
    assert fails <= stats.binom.isf(LEVEL, 3 * runs, level)

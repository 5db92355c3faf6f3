"""tb.compare on draws whose faults are known. No PyMC here."""

import numpy as np
import pytest
import xarray as xr
from scipy import signal, stats

import twinbayes as tb

LEVEL = 1e-4


def gaussian(size=3, correlation=0.0):
    cov = np.full((size, size), correlation) + (1 - correlation) * np.eye(size)
    return tb.Reference(
        {"x": stats.norm(np.zeros(size))},
        tb.Estimate(0.0),
        sample=lambda n, rng: {"x": rng.multivariate_normal(np.zeros(size), cov, n)},
    )


def chains(size=3, lag=0.0, seed=1):
    noise = np.random.default_rng(seed).standard_normal((4, 1500, size))
    return signal.lfilter([np.sqrt(1 - lag**2)], [1, -lag], noise, axis=1)[:, 500:]


def judge(x, reference=None):
    return tb.compare(reference or gaussian(x.shape[-1]), {"x": x}, level=LEVEL)


@pytest.mark.parametrize("lag", [-0.3, 0.0, 0.5])
def test_right_chains_pass_and_say_what_could_have_been_found(lag):
    result = judge(chains(lag=lag))
    assert result.verdict == "pass"
    assert "sd would have been found" in result.reason


@pytest.mark.slow
def test_false_alarms_keep_to_the_level_on_correlated_chains():
    runs, level = 150, 0.1
    results = (
        tb.compare(gaussian(2), {"x": chains(2, 0.5, seed)}, level=level, seed=seed)
        for seed in range(runs)
    )
    alarms = sum(result.verdict == "fail" for result in results)
    assert 0 < alarms <= stats.binom.isf(LEVEL, runs, level)


@pytest.mark.parametrize(
    ("spoil", "finding"),
    [
        (lambda x: x + 0.2, "lie too high"),
        (lambda x: x - 0.2, "lie too low"),
        (lambda x: x * 1.2, "are too wide"),
        (lambda x: x * 0.8, "are too narrow"),
        (lambda x: np.sign(x) * x**2 / np.sqrt(3), "x[1]"),
        (lambda x: x + 100, "x[1]"),
    ],
)
def test_a_fault_in_one_element_fails_and_is_named(spoil, finding):
    x = chains()
    x[..., 1] = spoil(x[..., 1])
    result = judge(x)
    assert result.verdict == "fail"
    assert "x[1]" in result.reason
    assert finding in result.reason


@pytest.mark.parametrize(("right", "wrong"), [(0.5, 0.0), (0.0, 0.25), (1 - 1e-12, 1 - 4e-12)])
def test_right_marginals_with_a_wrong_correlation_fail(right, wrong):
    assert judge(gaussian(2, right).draw((4, 1000), 1)["x"], gaussian(2, right)).verdict == "pass"
    result = judge(gaussian(2, wrong).draw((4, 1000), 1)["x"], gaussian(2, right))
    assert result.verdict == "fail"
    assert "varies wrongly" in result.reason


def test_one_wrong_pair_among_thousands_is_found():
    x = chains(70)
    assert judge(x).verdict == "pass"
    x[..., 1] = x[..., 0]
    assert judge(x).verdict == "fail"


def test_a_simplex_passes_in_single_precision():
    exact = tb.cases.categorical([12, 7, 0, 3]).exact
    theta = np.random.default_rng(1).dirichlet([13, 8, 1, 4], (4, 1000)).astype("float32")
    assert tb.compare(exact, {"theta": theta}, level=LEVEL).verdict == "pass"


def test_stuck_chains_and_nan_do_not_pass():
    assert judge(np.zeros((4, 1000, 3))).verdict != "pass"
    x = chains()
    x[2, 5, 0] = np.nan
    assert judge(x).reason.startswith("1 draws of x are NaN")


def test_one_chain_and_a_tiny_scale_can_be_judged():
    tiny = tb.Reference({"x": stats.norm(0, 1e-20)}, tb.Estimate(0.0))
    x = chains(1).reshape(1, -1) * 1e-20
    assert [judge(draws, tiny).verdict for draws in (x, 1.2 * x)] == ["pass", "fail"]


def test_what_float64_cannot_hold_is_inconclusive():
    exact = tb.cases.coin(10, 0, prior=(0.01, 0.01)).exact
    result = tb.compare(exact, exact.draw((4, 1000), 1))
    assert result.verdict == "inconclusive"
    assert "float64" in result.reason


def test_what_underflows_in_single_precision_or_overflows_is_inconclusive():
    sparse = tb.cases.categorical([0, 0, 5, 20], prior=0.03).exact
    theta = sparse.draw((4, 1000), 1)["theta"].astype("float32")
    assert tb.compare(sparse, {"theta": theta}).reason.startswith("float32 cannot hold")
    vague = tb.Reference({"x": stats.invgamma(0.001)}, tb.Estimate(0.0))
    with np.errstate(all="ignore"):
        x = 1 / np.random.default_rng(1).gamma(0.001, size=(4, 1000))
    assert judge(x, vague).reason.startswith("float64 cannot hold")


def test_a_rare_draw_that_underflows_is_no_outlier():
    reference = tb.Reference({"x": stats.gamma(0.01)}, tb.Estimate(0.0))
    x = np.random.default_rng(1).gamma(0.01, size=(4, 1000))
    x[0, 0] = 0.0  # as happens to 0.06% of this distribution
    assert judge(x, reference).verdict == "pass"
    x[0, 0] = 40.0
    assert "tail probability" in judge(x, reference).reason


def test_a_rough_reference_is_inconclusive():
    rough = tb.Reference(gaussian().marginals, tb.Estimate(0.0), cdf_error=0.05)
    assert judge(chains(), rough).verdict == "inconclusive"


def test_a_constant_discrete_chain_is_right_only_if_the_posterior_is_that_sharp():
    def verdict(chance):
        reference = tb.Reference({"x": stats.bernoulli(chance)}, tb.Estimate(0.0))
        return judge(np.ones((4, 1000), dtype=int), reference).verdict

    assert [verdict(chance) for chance in (1, 1 - 1e-7, 0.99, 0)] == [
        "pass",
        "pass",
        "fail",
        "fail",
    ]


def test_one_impossible_state_fails():
    exact = tb.cases.number_game([16]).exact
    draws = exact.draw((4, 1000), 1)
    assert tb.compare(exact, draws, level=LEVEL).verdict == "pass"
    draws["h"][0, 0] = exact.posterior.names.index("odd")
    assert "probability 0" in tb.compare(exact, draws, level=LEVEL).reason


def test_the_table_gives_errors_in_standard_errors():
    x = chains()
    row = judge(x).table.iloc[0]
    assert (row.variable, row.statistic, row.exact) == ("x[0]", "mean", 0)
    assert row.se == pytest.approx(4000**-0.5, rel=0.15)
    assert row.z == pytest.approx(x[..., 0].mean() / row.se)


@pytest.mark.parametrize(
    ("draws", "options", "message"),
    [
        ({"y": chains()}, {}, "hold y, but not x"),
        ({"x": chains(2)}, {}, r"give \(chain, draw, 3\)"),
        ({"x": np.zeros(10)}, {}, r"One chain is x\[None\]"),
        ({"x": chains()[:, :3]}, {}, "at least 8 draws"),
        (chains(), {}, "draws is a ndarray"),
        ({"x": chains()}, {"level": 1}, "level is 1"),
    ],
)
def test_draws_that_do_not_fit_are_refused(draws, options, message):
    with pytest.raises(tb.InputError, match=message):
        tb.compare(gaussian(), draws, **options)


@pytest.mark.filterwarnings("ignore:Duplicate dimension names")
def test_a_matrix_with_the_same_dimension_twice_is_read():
    x = chains(4).reshape(4, 1000, 2, 2)
    draws = xr.Dataset({"x": (("chain", "draw", "k", "k"), x)})
    reference = tb.Reference({"x": stats.norm(np.zeros((2, 2)))}, tb.Estimate(0.0))
    assert tb.compare(reference, draws, level=LEVEL).verdict == "pass"

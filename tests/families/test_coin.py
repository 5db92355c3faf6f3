import numpy as np
import pytest
from scipy import integrate, stats

import twinbayes as tb
from twinbayes.analytic import coin
from twinbayes.testing import check_case

EXAMPLES = {
    "lecture": lambda: tb.cases.coin(65, 35),
    "one sequence": lambda: tb.cases.coin(2, 8, prior=(0.5, 3), sequence=True),
    "no data": lambda: tb.cases.coin(0, 0, prior=(2, 5)),
    "a trillion tosses": lambda: tb.cases.coin(65 * 10**10, 35 * 10**10),
    "a trillion pseudo-counts": lambda: tb.cases.coin(65, 35, prior=(1e12, 1e12)),
    "rare heads": lambda: tb.cases.coin(999, 10**12),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_contract(name):
    check_case(EXAMPLES[name]())


def test_known_values():
    exact = tb.cases.coin(65, 35).exact
    assert exact.posterior == (66, 36)
    assert exact.log_evidence.value == pytest.approx(-4.615120516841, abs=1e-11)
    sequence = tb.cases.coin(65, 35, sequence=True).exact.log_evidence
    assert sequence.value == pytest.approx(-66.875733716181, abs=1e-11)
    assert "sequence" in sequence.method
    factor = np.exp(coin.log_bayes_factor_against_fair(coin.Beta(1, 1), 65, 35))
    assert factor == pytest.approx(11.46139395, abs=1e-8)


def test_point_estimates():
    exact = tb.cases.coin(3, 1, prior=(2, 4)).exact
    estimates = [each["theta"] for each in (exact.mle, exact.map, exact.mean)]
    assert estimates == pytest.approx([3 / 4, 4 / 8, 5 / 10])


@pytest.mark.parametrize(
    ("posterior", "peak"),
    [((1, 1), None), ((0.5, 0.7), None), ((0.5, 3), 0), ((3, 1), 1), ((1, 0.5), 1)],
)
def test_the_map_at_the_ends(posterior, peak):
    assert coin.mode(coin.Beta(*posterior)) == (None if peak is None else {"theta": peak})


def test_the_predictive_averages_the_binomial_over_the_posterior():
    heads = np.arange(8)
    expected, _ = integrate.quad_vec(
        lambda theta: stats.binom.pmf(heads, 7, theta) * stats.beta.pdf(theta, 5, 3), 0, 1
    )
    np.testing.assert_allclose(tb.cases.coin(4, 2).exact.predictive(7).pmf(heads), expected)


def test_no_data_gives_back_the_prior():
    exact = EXAMPLES["no data"]().exact
    assert (exact.posterior, exact.log_evidence.value, exact.mle) == ((2, 5), 0, None)


@pytest.mark.slow
def test_a_trillion_tosses_pass_and_a_few_sd_more_heads_fail():
    case = EXAMPLES["a trillion tosses"]()
    assert tb.check(case, seed=1, level=1e-4).verdict == "pass"
    other = tb.cases.coin(65 * 10**10 + 10**6, 35 * 10**10)
    assert tb.check(case, model=other.model, seed=1, level=1e-4).verdict == "fail"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"heads": -1}, "heads is -1"),
        ({"tails": 2.5}, "tails is 2.5"),
        ({"heads": np.nan}, "heads is nan"),
        ({"heads": [1, 2]}, "heads has shape"),
        ({"heads": "3"}, "heads is '3'"),
        ({"prior": (0, 1)}, r"prior\[0\] is 0"),
        ({"prior": (1, 2, 3)}, "prior is"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(tb.InputError, match=message):
        tb.cases.coin(**{"heads": 1, "tails": 1} | arguments)

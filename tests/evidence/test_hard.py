"""The field's hard problems: their true values, and the estimator on them."""

import pytest

from twinbayes.testing._targets.hard import PROBLEMS

PUBLISHED_VALUES = {
    "funnel": -63.49467,
    "banana": -127.36400,
    "cauchy": -254.62655,
    "ring": -114.49183,
    "shells": -60.12777,
    "egg_box": 235.85594,
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_true_values_are_the_known_ones(name):
    assert PROBLEMS[name]().log_evidence == pytest.approx(PUBLISHED_VALUES[name], abs=1e-5)

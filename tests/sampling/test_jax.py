"""The optional samplers, which the dev extra installs."""

import sys

import pytest

import twinbayes as tb

LIBRARIES = pytest.mark.parametrize("library", ["numpyro", "blackjax"])


@pytest.mark.slow
@LIBRARIES
def test_the_draws_match_their_own_posterior_and_no_other(library):
    X, y = [[x, x % 3] for x in range(12)], [x + x % 2 for x in range(12)]
    case, other = (tb.cases.ridge(X, y, prior_sd=sd, noise_prior=(2, 2)) for sd in (1, 0.2))
    result = tb.check(case, sampler=library, seed=1, level=1e-4)
    assert result.verdict == "pass"
    assert tb.compare(other.exact, result.idata, level=1e-4).verdict == "fail"


@LIBRARIES
def test_a_missing_library_is_named(library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)  # how Python marks a module as absent
    with pytest.raises(tb.InputError, match=f"pip install {library}"):
        tb.check(tb.cases.coin(1, 1), sampler=library)

import copy

import pytest
from scipy import stats

from twinbayes.analytic._distributions.beta_quantiles import QuickBeta, moments


@pytest.mark.parametrize("shapes", [(66, 36), (0.2, 1.2), (3, 3), (2e6, 5e7)])
def test_the_quick_summary_and_the_rest_are_scipys(shapes):
    ours, theirs = copy.deepcopy(QuickBeta(*shapes)), stats.beta(*shapes)
    assert moments(*shapes) == pytest.approx(theirs.stats("mvsk"), rel=1e-12)
    for q in (0, 0.025, 0.5, [0.1, 0.9]):
        assert ours.ppf(q) == pytest.approx(theirs.ppf(q), rel=1e-9)
    for method in ("mean", "std", "var", "median"):
        assert getattr(ours, method)() == pytest.approx(getattr(theirs, method)(), rel=1e-9)

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes._pymc import compile_density
from twinbayes.cases.prior_input import checked_prior
from twinbayes.models import scipy_priors

SHAPES = {
    "beta": (2, 3), "chi2": (3,), "gamma": (2.5,), "invgamma": (3,), "invgauss": (0.7,),
    "lognorm": (0.5,), "pareto": (2.5,), "skewnorm": (-2,), "t": (3.5,), "triang": (0.3,),
    "truncnorm": (-1, 2), "weibull_min": (1.5,),
}  # fmt: skip
FROZEN = [getattr(stats, name)(*SHAPES.get(name, ()), scale=1.7) for name in scipy_priors._RECIPES]
MOVED = [
    *(getattr(stats, x)(*SHAPES.get(x, ()), -0.4, 1.7) for x in scipy_priors._WITH_LOCATION),
    stats.beta(2, 3),
    stats.beta(b=3, a=2, loc=-1, scale=4),
    stats.gamma(2.5, loc=1),
    stats.pareto(3, -1, 2),
    stats.truncnorm(-1, np.inf, 2),
    stats.truncnorm(-np.inf, 0.5),
]


@pytest.mark.parametrize("frozen", FROZEN + MOVED, ids=lambda frozen: frozen.dist.name)
def test_same_density_and_a_transform_onto_the_same_support(frozen):
    with pm.Model() as model:
        checked_prior(frozen, "w", (-np.inf, np.inf)).build("w", shape=3)
    density, x = compile_density(model), frozen.ppf([[0.01, 0.4, 0.97]])
    assert density.log_joint({"w": x}) == pytest.approx(frozen.logpdf(x).sum(), abs=1e-9)
    reach = density.constrain(np.array([[-40.0, 0, 40]]))["w"][0]
    ends = np.array(frozen.support())
    np.testing.assert_allclose(
        np.sort(reach)[[0, 2]][np.isfinite(ends)], ends[np.isfinite(ends)], atol=1e-9
    )


def test_an_untranslated_distribution_has_a_reference_and_says_why_it_has_no_twin():
    case = tb.cases.coin(1, 1, prior=stats.powerlaw(2))
    assert case.exact.mean["theta"] == pytest.approx(0.6)
    with pytest.raises(tb.InputError, match=r"powerlaw.*tb\.Prior"):
        case.build()

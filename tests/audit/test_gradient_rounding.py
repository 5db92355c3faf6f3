import pymc as pm
import pytensor
import pytest
from planted_slips import Log

import twinbayes as tb


def test_a_narrow_density_far_from_zero_has_no_wrong_gradient():
    with pm.Model() as model:
        pm.Normal("x", 1e4, 1e-4)
    assert "fail" not in {tb.audit(model, seed, level=1e-5).verdict for seed in range(12)}


@pytest.mark.slow
@pytest.mark.parametrize(("slip", "outcome"), [(0, "pass"), (0.1, "fail")])
def test_a_gradient_in_single_precision_is_resolved(slip, outcome):
    def logp(x, mu):
        return pm.logp(pm.Normal.dist(Log(1 + slip)(mu)), x)

    with pytensor.config.change_flags(floatX="float32"), pm.Model() as model:
        pm.CustomDist("y", pm.Gamma("mu", 20, 2), logp=logp, observed=1.0)
    assert list(tb.audit(model, 1, level=1e-4).table.gradient) == ["pass", outcome]

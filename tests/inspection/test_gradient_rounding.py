import pymc as pm

import twinbayes as tb


def test_a_narrow_density_far_from_zero_has_no_wrong_gradient():
    with pm.Model() as model:
        pm.Normal("x", 1e4, 1e-4)
    assert "fail" not in {tb.audit(model, seed, level=1e-5).verdict for seed in range(12)}

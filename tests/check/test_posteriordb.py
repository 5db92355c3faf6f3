"""References for posteriordb's models, against Stan's published draws or else against NUTS."""

import numpy as np
import posteriordb
import pytest
from scipy import stats

import twinbayes as tb

LEVEL = 1e-4

pytestmark = pytest.mark.slow


def errors_from_stan(reference, percentiles):
    """Each percentile's error in probability, in units of the noise of both sides."""
    levels = posteriordb.LEVELS
    noise = np.hypot(np.sqrt(levels * (1 - levels) / posteriordb.STAN_DRAWS), reference.cdf_error)
    rows = []
    for (name, index), x in percentiles.items():
        marginal = reference.marginals[name]
        cdf = marginal.cdf(x.reshape((-1,) + (1,) * np.ndim(marginal.mean())))
        rows.append((cdf[:, *index] - levels) / noise)
    return np.array(rows)


@pytest.mark.parametrize("name", posteriordb.MODELS)
def test_the_reference_is_reliable_and_agrees_with_long_runs_of_nuts(name):
    model, improper, percentiles = posteriordb.load(name)
    reference = tb.reference(model, improper=improper, seed=1)
    assert reference.reliable, reference.doubts
    assert reference.cdf_error <= 0.01  # the default goal
    if percentiles:
        errors = errors_from_stan(reference, percentiles)
        limit = stats.norm.isf(LEVEL / errors.size / 2)
        assert np.abs(errors).max() < limit
        moved = {key: x + 0.15 * np.ptp(x[[15, 83]]) / 2 for key, x in percentiles.items()}
        assert np.abs(errors_from_stan(reference, moved)).max(axis=1).min() > limit
    elif name != "eight_schools":  # whose centred form NUTS gets wrong
        fit = tb.sampling.nutpie(model, seed=1, tune=1000, draws=2000, target_accept=0.95)
        posterior = fit["posterior"].to_dataset()
        result = tb.check(model, idata=posterior, reference=reference, seed=1, level=LEVEL)
        assert result.verdict == "pass", result.reason
        first = model.free_RVs[0].name
        posterior[first] = posterior[first] + 0.3 * reference.marginals[first].std()
        assert tb.check(model, idata=posterior, reference=reference, seed=1).verdict == "fail"

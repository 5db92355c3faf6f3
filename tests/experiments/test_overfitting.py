import numpy as np
import pytest

import twinbayes as tb
from twinbayes.analytic.early_stopping import descend
from twinbayes.experiments import early_stopping, model_selection
from twinbayes.experiments._data import curve


def test_expected_error_of_early_stopping_matches_simulated_descents():
    def error(y):
        w = descend(early_stopping.CENTRED, y, early_stopping.STEP, 30)[-1]
        return curve.error_on_new_data(y.mean() + early_stopping.ON_GRID @ w)

    errors = [error(y) for y in curve.observe(np.random.default_rng(1), 2000)]
    stopped, penalised = map(early_stopping.expected_error, early_stopping.both_shares(np.r_[30]))
    simulated = pytest.approx(np.mean(errors), abs=4 * np.std(errors) / np.sqrt(len(errors)))
    assert stopped.total[0] == simulated
    assert penalised.total[0] != simulated


def test_columns_of_zeros_leave_a_polynomials_evidence_as_it_is():
    y = curve.observe(np.random.default_rng(1))
    legendre = np.column_stack([curve.X, (3 * curve.X**2 - 1) / 2])
    bare = tb.cases.ridge(legendre, y, prior_sd=5, noise_sd=2, intercept=(0, 10)).exact
    padded = model_selection.model(y, 2).exact
    assert padded.log_evidence.value == pytest.approx(bare.log_evidence.value, abs=1e-10)

import warnings

import numpy as np
import pymc as pm
import pytest

import twinbayes as tb
from twinbayes import _normalisation as normalisation
from twinbayes._normalisation import undefined
from twinbayes._pymc import compile_density


@pytest.fixture
def audit(monkeypatch):
    """What the audit makes of an integral of 1, for the model that a function fills.

    It looks at points around the start, or around ``initval``. Nothing is compiled.
    """
    monkeypatch.setattr(undefined, "findings", lambda *_: [])

    def run(fill, improper=(), potentials=None):
        model = fill
        if not isinstance(fill, pm.Model):
            with pm.Model() as model, warnings.catch_warnings(action="ignore"):
                fill()
        declared, rng = normalisation.admit(model, improper, potentials), np.random.default_rng(0)
        density = compile_density(model)
        rows = np.array([density.initial_point(rng, 0.3) for _ in range(30)])
        return normalisation.correct(tb.Estimate(0.0), density, rows, declared, rng)

    return run

"""The cost model counts the work in factorisations and loops. Nothing is timed."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from twinbayes._pymc import compile_density


def gaussian_process(n):
    x = np.arange(float(n))
    with pm.Model() as model:
        kernel = pt.exp(-((x[:, None] - x) ** 2) / pm.LogNormal("length")) + np.eye(n)
        pm.MvNormal("y", np.zeros(n), kernel, observed=np.sin(x))
    return compile_density(model).cost


def recurrence(n):
    y = np.sin(np.arange(n))
    with pm.Model() as model:
        states = pytensor.scan(
            lambda seen, state, a: pt.tanh(a * state + seen),
            [pt.as_tensor(y)],
            [pt.zeros((), "float64")],
            [pm.Normal("a")],
            return_updates=False,
        )
        pm.Potential("fit", -(states[-1] ** 2))
    return compile_density(model).cost


def test_a_cholesky_factor_costs_more_than_its_elements():
    assert 4**2.5 < gaussian_process(800) / gaussian_process(200) < 4**3


def test_a_scan_costs_in_proportion_to_its_steps():
    assert 9 < recurrence(2000) / recurrence(200) < 10.1

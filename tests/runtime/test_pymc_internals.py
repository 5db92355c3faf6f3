"""The private names of PyMC, PyTensor and nutpie are there, and mean what we take them to."""

import numpy as np
import pymc as pm
import pytest

from twinbayes._runtime import pymc_internals as internals

NORMAL = pm.Normal.dist()
MADE_BY = {
    "AutoRegressiveRV": lambda: pm.AR.dist([0.5], init_dist=NORMAL, steps=3),
    "CensoredRV": lambda: pm.Censored.dist(NORMAL, lower=0),
    "CustomDistRV": lambda: pm.CustomDist.dist(logp=lambda value: -(value**2)),
    "CustomSymbolicDistRV": lambda: pm.CustomDist.dist(dist=lambda size: pm.Normal.dist(size=size)),
    "DiracDeltaRV": lambda: pm.DiracDelta.dist(1.0),
    "FlatRV": pm.Flat.dist,
    "HalfFlatRV": pm.HalfFlat.dist,
    "ICARRV": lambda: pm.ICAR.dist(1 - np.eye(2)),
    "MixtureRV": lambda: pm.Mixture.dist([0.5, 0.5], [NORMAL, pm.Laplace.dist(0, 1)]),
    "RandomWalkRV": lambda: pm.GaussianRandomWalk.dist(init_dist=NORMAL, steps=3),
    "TruncatedRV": lambda: pm.Truncated.dist(pm.Cauchy.dist(0, 1), lower=0),
    "ZeroSumNormalRV": lambda: pm.ZeroSumNormal.dist(shape=3),
    "_HurdleRV": lambda: pm.HurdleGamma.dist(0.5, 2, 1),
}


@pytest.mark.parametrize("name", internals.SOURCES)
def test_the_name_is_where_it_is_listed(name):
    assert getattr(internals, name) is not None


@pytest.mark.parametrize("name", MADE_BY)
def test_a_distribution_is_still_known_by_its_class(name):
    """An audit that looks for a class which PyMC no longer builds would pass in silence."""
    assert isinstance(MADE_BY[name]().owner.op, getattr(internals, name))


@pytest.mark.parametrize(
    "name", ["_default_transform", "_icdf", "_logcdf", "_logprob", "_support_point"]
)
def test_a_registry_still_dispatches_on_the_class(name):
    registry = getattr(internals, name)
    assert registry.dispatch(type(pm.HalfNormal.dist().owner.op)) is not registry.dispatch(object)


@pytest.mark.parametrize("module", ["pymc.logprob.abstract", "pymc.no_longer_here"])
def test_a_name_that_moved_is_named_with_the_release(module, monkeypatch):
    monkeypatch.setitem(internals.SOURCES, "_moved", module)
    with pytest.raises(ImportError, match=f"{module}._moved, which pymc {pm.__version__} does not"):
        from twinbayes._runtime.pymc_internals import _moved  # noqa: F401

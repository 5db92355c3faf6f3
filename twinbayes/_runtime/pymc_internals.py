"""The private or undocumented names of PyMC, PyTensor and nutpie that twinbayes relies on.

They may move in any release, so no other module imports them from their source::

    from twinbayes._runtime.pymc_internals import CensoredRV, _logprob

A name is loaded when it is first asked for. One that has moved raises an ``ImportError`` that names
it and the installed release, and breaks only the code that needs it.
"""

from importlib import import_module
from importlib.metadata import version
from typing import Any

_NAMES = {
    "nutpie": ["_lib"],
    "nutpie.sample": ["CompiledModel"],
    "pymc.backends.arviz": ["find_constants", "find_observations"],
    "pymc.data": ["MinibatchOp"],
    "pymc.dims.distributions": ["transforms"],
    "pymc.dims.distributions.censored": ["DimCensoredRV"],
    "pymc.dims.distributions.core": ["DimSymbolicRandomVariable"],
    "pymc.distributions.censored": ["CensoredRV"],
    "pymc.distributions.continuous": ["FlatRV", "HalfFlatRV", "PositiveContinuous"],
    "pymc.distributions.custom": ["CustomDistRV", "CustomSymbolicDistRV"],
    "pymc.distributions.dist_math": ["logpow", "multigammaln"],
    "pymc.distributions.distribution": [
        "DiracDeltaRV",
        "PartialObservedRV",
        "_support_point",
        "support_point",
    ],
    "pymc.distributions.mixture": ["MixtureRV", "_HurdleRV"],
    "pymc.distributions.multivariate": [
        "ICARRV",
        "SimplexContinuous",
        "ZeroSumNormalRV",
        "_LKJCholeskyCovRV",
    ],
    "pymc.distributions.shape_utils": ["change_dist_size", "rv_size_is_none"],
    "pymc.distributions.simulator": ["SimulatorRV"],
    "pymc.distributions.timeseries": [
        "AutoRegressiveRV",
        "EulerMaruyamaRV",
        "GARCH11RV",
        "RandomWalkRV",
    ],
    "pymc.distributions.transforms": ["Ordered", "SumTo1", "_default_transform"],
    "pymc.distributions.truncated": ["TruncatedRV"],
    "pymc.initial_point": ["make_initial_point_expression"],
    "pymc.logprob.abstract": ["MeasurableOp", "_icdf", "_logccdf", "_logcdf", "_logprob"],
    "pymc.logprob.basic": ["transformed_conditional_logp"],
    "pymc.logprob.transforms": [
        "ChainedTransform",
        "CircularTransform",
        "IntervalTransform",
        "LogOddsTransform",
        "LogTransform",
    ],
    "pymc.logprob.utils": ["CheckParameterValue", "ParameterValueError", "replace_rvs_by_values"],
    "pymc.model.core": ["BaseModel"],
    "pymc.model.fgraph": ["deepcopy_shared_variable"],
    "pymc.pytensorf": ["collect_default_updates", "normalize_rng_param"],
    "pymc.sampling.jax": ["get_jaxified_logp"],
    "pymc.smc.kernels": ["IMH"],
    "pymc.variational.minibatch_rv": ["MinibatchRandomVariable"],
    "pytensor": ["scalar"],
    "pytensor.compile.builders": ["OpFromGraph"],
    "pytensor.compile.mode": ["get_mode"],
    "pytensor.graph.basic": ["equal_computations"],
    "pytensor.link.numba.dispatch.basic": ["numba_njit", "register_funcify_default_op_cache_key"],
    "pytensor.raise_op": ["CheckAndRaise"],
    "pytensor.scan.op": ["Scan"],
    "pytensor.tensor.basic": ["Join"],
    "pytensor.tensor.blockwise": ["Blockwise"],
    "pytensor.tensor.elemwise": ["DimShuffle", "Elemwise"],
    "pytensor.tensor.linalg.decomposition.cholesky": ["Cholesky"],
    "pytensor.tensor.math": ["Dot"],
    "pytensor.tensor.random.op": ["RandomVariable"],
    "pytensor.tensor.random.type": ["RandomType"],
    "pytensor.tensor.random.utils": ["normalize_size_param"],
    "pytensor.tensor.shape": ["Reshape", "Shape", "Shape_i", "SpecifyShape"],
    "pytensor.tensor.type": ["DenseTensorType"],
    "pytensor.xtensor": ["as_xtensor"],
    "pytensor.xtensor.basic": ["XTensorFromTensor"],
    "pytensor.xtensor.random.type": ["XRandomGeneratorType", "as_rng"],
    "pytensor.xtensor.rewriting.utils": ["lower_aligned"],
}
SOURCES = {name: module for module, names in _NAMES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in SOURCES:
        raise AttributeError(f"{name!r} is not among the names that {__name__} lists.")
    module = SOURCES[name]
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError) as error:
        library = module.partition(".")[0]
        raise ImportError(
            f"twinbayes relies on {module}.{name}, which {library} {version(library)} does not "
            f"provide ({error}). Upgrade twinbayes, or install the {library} that its "
            "constraints.txt names."
        ) from error

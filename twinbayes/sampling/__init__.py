"""The samplers. Each is a function of a model that returns draws as an ArviZ DataTree.

The tree holds the model's data too, as ``pm.sample``'s does. The draws of a Bambi model are as its
``fit()`` gives them.

A sampler of your own is any such function. It is passed those of ``seed`` (or ``random_seed``),
``draws`` and ``chains`` that it accepts, and may return ``{name: array[chain, draw, ...]}``. One
that takes only ``**kwargs`` can hand them on to ``pm.sample``.
"""

from twinbayes.sampling._gibbs import gibbs
from twinbayes.sampling._jax import blackjax, numpyro
from twinbayes.sampling._nutpie import nutpie
from twinbayes.sampling._pymc import (
    advi,
    fullrank_advi,
    metropolis,
    pymc_nuts,
    slice_sampler,
    smc,
)
from twinbayes.sampling.dispatch import SAMPLERS, Sampler, sample

__all__ = [
    "SAMPLERS",
    "Sampler",
    "advi",
    "blackjax",
    "fullrank_advi",
    "gibbs",
    "metropolis",
    "numpyro",
    "nutpie",
    "pymc_nuts",
    "sample",
    "slice_sampler",
    "smc",
]

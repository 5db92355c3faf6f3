"""Marginal likelihoods of any PyMC model from its posterior draws, and what they say together.

``estimator`` audits a model, and ``from_draws`` makes its density a target with sorted labels.
From there on all works on arrays: ``visited`` finds the modes among the draws and ``multimodal``
the others, ``pieces`` or ``cells`` sums over them, and ``integrate`` gives each a ``schedule`` of
training and a ``bridge``. Names load on first use, so comparing closed forms needs no PyMC.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

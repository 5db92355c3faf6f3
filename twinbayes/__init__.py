"""Is this Bayesian computation right?

Names load on first use, so a closed form never waits for PyMC.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""The PyMC twins, one file a family.

Each file opens with ``plain``: the model as PyMC's own examples would write it. It needs only
``np`` and ``pm``, so it can be copied into a notebook and changed. Below it is the version that
``tb.cases`` uses, usually ``build``. That has the same density, takes all of the family's options,
and stays fast and accurate on large or ill-conditioned data. Its data and hyperparameters sit in
``pm.Data``, so that cases of one shape share one compiled density.

A file with no ``plain`` is a part of other twins, and its header says of which.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Whatever model a user gives, as a plain PyMC model, with draws of its free variables."""

from twinbayes._pymc.bambi_models import as_pymc, is_model

__all__ = ["as_pymc", "is_model"]

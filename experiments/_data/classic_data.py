"""Small published data sets for the conjugate families."""

import numpy as np
import pandas as pd
import pymc as pm
from sklearn.datasets import load_iris

from twinbayes.analytic.exponential_family import Conjugate, Family
from twinbayes.values import Array

HORSE_KICKS = np.repeat(range(5), [109, 65, 22, 3, 1])
"""Deaths in a corps of Prussian cavalry in a year (Bortkiewicz 1898), sorted."""

FAILURES = np.array([3.0, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487])
"""Hours between failures of an airliner's air conditioning (Proschan 1963), sorted."""

WAITING_TIMES = Family(
    statistic=np.negative,
    log_base_measure=lambda x: np.where(x >= 0, 0, -np.inf),
    log_normalizer=lambda rate: -np.log(rate),
    support=(0, np.inf),
    variable="rate",
)
"""rate · exp(−rate · x), written as an exponential family."""


def waiting_times_model(prior: Conjugate, waits: Array) -> pm.Model:
    """The twin of ``WAITING_TIMES``, whose conjugate prior rate^ν exp(χ · rate) is a gamma."""
    with pm.Model() as model:
        rate = pm.Gamma("rate", pm.Data("shape", prior.nu + 1), pm.Data("hours", -prior.chi))
        pm.Exponential("waits", rate, observed=pm.Data("observed_waits", waits))
    return model


def sepals() -> pd.DataFrame:
    """Sepal length and width (cm) of 50 Iris setosa (Fisher 1936), as scikit-learn ships them."""
    return pd.DataFrame(load_iris().data[:50, :2], columns=["length", "width"])

"""The data that several experiments share."""

import pandas as pd
from sklearn.datasets import load_diabetes

from twinbayes.values import Array


def diabetes() -> tuple[pd.DataFrame, Array]:
    """Ten measurements of 442 patients, each with mean 0 and sd 1, and their centred progression.

    From Efron, Hastie, Johnstone and Tibshirani (2004), as scikit-learn ships it.
    """
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    return X / X.std(ddof=0), (y - y.mean()).to_numpy()

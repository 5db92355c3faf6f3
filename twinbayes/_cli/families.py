"""The families that ``exact`` and ``check`` know. Importing this loads no mathematics."""

from typing import NamedTuple

from twinbayes._cli import conjugate_options as conjugate
from twinbayes._cli import regression_options as regression
from twinbayes._cli import sample_options as samples


class Family(NamedTuple):
    """``read`` and ``solve`` name two functions in this package's ``module``.

    ``read(options, reader)`` gives the data of each group, and ``solve(options, data, notes)``
    makes a Problem of one. ``variable`` are the options that ``--sensitivity`` can vary, none of
    which has a say in the reading.
    """

    options: type
    module: str
    read: str
    solve: str
    variable: str
    example: str


FAMILIES = {
    "coin": Family(
        conjugate.Coin, "counts", "read_tosses", "coin", "prior",
        "--heads 65 --tails 35 --prior 2,2",
    ),
    "categorical": Family(
        conjugate.Categorical, "counts", "read_tally", "categorical", "prior",
        "survey.csv --column answer",
    ),
    "poisson": Family(
        conjugate.Poisson, "counts", "read_events", "poisson", "prior",
        "--counts 3,0,4 --prior 2,1",
    ),
    "t-test": Family(
        samples.TTest, "samples", "read_samples", "t_test", "scale location df",
        "trial.csv --column score --group arm",
    ),
    "hierarchical-normal": Family(
        samples.HierarchicalNormal, "samples", "read_estimates", "hierarchical_normal",
        "prior_scale mean_prior noise_prior",
        "trial.csv --column score --group site",
    ),
    "hierarchical-binomial": Family(
        samples.HierarchicalBinomial, "samples", "read_successes", "hierarchical_binomial",
        "mean_prior",
        "trial.csv --column cured --group site",
    ),
    "ridge": Family(
        regression.Ridge, "regression", "read", "ridge",
        "prior_sd prior_mean noise_sd noise_prior",
        "houses.csv --target price",
    ),
    "lasso": Family(
        regression.Lasso, "regression", "read", "lasso", "prior_scale noise_sd noise_prior",
        "houses.xlsx --target price --standardize",
    ),
    "regression": Family(
        regression.Regression, "regression", "read", "regression", "prior_scale inclusion df",
        "houses.csv --target price --prior zellner-siow",
    ),
    "logistic": Family(
        regression.Logistic, "logistic", "read", "logistic", "prior_sd",
        "trial.csv --target cured --categorical arm,site",
    ),
    "number-game": Family(
        conjugate.NumberGame, "number_game", "read", "number_game", "",
        "16 8 2 64",
    ),
    "normal-mean": Family(
        conjugate.NormalMean, "normals", "read", "normal_mean", "prior_cov prior_mean cov",
        "points.csv --cov 1",
    ),
    "normal-precision": Family(
        conjugate.NormalPrecision, "normals", "read", "normal_precision", "nu scale mean",
        "points.csv --mean 0",
    ),
    "normal-wishart": Family(
        conjugate.NormalWishart, "normals", "read", "normal_wishart", "kappa nu scale prior_mean",
        "points.csv --columns x,y",
    ),
}  # fmt: skip

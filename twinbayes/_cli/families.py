"""The families that ``exact`` and ``check`` know. Importing this loads no mathematics."""

from typing import NamedTuple

from twinbayes._cli import conjugate_options as conjugate
from twinbayes._cli import regression_options as regression
from twinbayes._cli import sample_options as samples


class FamilyCommand(NamedTuple):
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
    "coin": FamilyCommand(
        conjugate.CoinOptions, "counts", "read_tosses", "coin", "prior",
        "--heads 65 --tails 35 --prior 2,2",
    ),
    "categorical": FamilyCommand(
        conjugate.CategoricalOptions, "counts", "read_tally", "categorical", "prior",
        "survey.csv --column answer",
    ),
    "poisson": FamilyCommand(
        conjugate.PoissonOptions, "counts", "read_events", "poisson", "prior",
        "--counts 3,0,4 --prior 2,1",
    ),
    "t-test": FamilyCommand(
        samples.TTestOptions, "samples", "read_samples", "t_test", "scale location df",
        "trial.csv --column score --group arm",
    ),
    "hierarchical-normal": FamilyCommand(
        samples.HierarchicalNormalOptions, "samples", "read_estimates", "hierarchical_normal",
        "prior_scale mean_prior noise_prior",
        "trial.csv --column score --group site",
    ),
    "hierarchical-binomial": FamilyCommand(
        samples.HierarchicalBinomialOptions, "samples", "read_successes", "hierarchical_binomial",
        "mean_prior",
        "trial.csv --column cured --group site",
    ),
    "ridge": FamilyCommand(
        regression.RidgeOptions, "regression", "read", "ridge",
        "prior_sd prior_mean noise_sd noise_prior",
        "houses.csv --target price",
    ),
    "lasso": FamilyCommand(
        regression.LassoOptions, "regression", "read", "lasso", "prior_scale noise_sd noise_prior",
        "houses.xlsx --target price --standardize",
    ),
    "regression": FamilyCommand(
        regression.RegressionOptions, "regression", "read", "regression",
        "prior_scale inclusion df",
        "houses.csv --target price --prior zellner-siow",
    ),
    "logistic": FamilyCommand(
        regression.LogisticOptions, "logistic", "read", "logistic", "prior_sd",
        "trial.csv --target cured --categorical arm,site",
    ),
    "number-game": FamilyCommand(
        conjugate.NumberGameOptions, "number_game", "read", "number_game", "",
        "16 8 2 64",
    ),
    "normal-mean": FamilyCommand(
        conjugate.NormalMeanOptions, "normals", "read", "normal_mean", "prior_cov prior_mean cov",
        "points.csv --cov 1",
    ),
    "normal-precision": FamilyCommand(
        conjugate.NormalPrecisionOptions, "normals", "read", "normal_precision", "nu scale mean",
        "points.csv --mean 0",
    ),
    "normal-wishart": FamilyCommand(
        conjugate.NormalWishartOptions, "normals", "read", "normal_wishart",
        "kappa nu scale prior_mean",
        "points.csv --columns x,y",
    ),
}  # fmt: skip

"""The t-test, the hierarchies, logistic regression and the other priors, from a file."""

import numpy as np
import pandas as pd
import pytest
from command_line import houses, trial
from scipy import integrate, special, stats
from sklearn import linear_model

import twinbayes as tb

SLEEP = pd.DataFrame(  # Student (1908)
    {
        "first": [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0],
        "second": [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4],
    }
)
SCHOOLS = pd.DataFrame(  # Rubin (1981), out of order
    {
        "school": [*"HGFEDCBA"],
        "effect": [12, 18, 1, -1, 7, -3, 8, 28],
        "se": [18, 10, 11, 9, 11, 16, 10, 15],
    }
)


def test_paired_bayes_factors_are_those_of_r(run):
    SLEEP.to_csv("sleep.csv", sep=";", decimal=",", index=False)
    line = "exact t-test sleep.csv --column second --paired-with first"
    assert "Bayes factor against no effect: 17.2589" in run(line).out
    one_sided = run(f"{line} --alternative greater --json").json
    assert one_sided["bayes_factor"] == pytest.approx(34.4169360)
    curve = run(f"{line} --sensitivity scale=0.70710678,1.0938 --json").json["sensitivity"]
    assert [np.exp(x["log_bayes_factor"]) for x in curve] == pytest.approx([17.2588803, 18.470239])


@pytest.mark.parametrize(("option", "sign"), [("", 1), ("--baseline Second", -1)])
def test_two_groups_against_an_integral_of_the_noncentral_t(run, option, sign):
    SLEEP.melt(var_name="drug").iloc[::-1].to_csv("sleep.csv", index=False)
    found = run(f"exact t-test sleep.csv --column value --group drug --scale 1 {option} --json")
    t = stats.ttest_ind(SLEEP["second"], SLEEP["first"]).statistic
    mixed, _ = integrate.quad(
        lambda d: stats.nct.pdf(t, 18, d * 5**0.5) * stats.cauchy.pdf(d), -3, 5
    )
    assert found.json["bayes_factor"] == pytest.approx(mixed / stats.t.pdf(t, 18), rel=1e-6)
    assert np.sign(found.column("mean", "effect_size")) == sign


def test_the_eight_schools(run):
    SCHOOLS.to_csv("schools.csv", index=False)
    line = "schools.csv --column effect --sd-column se --group school --mean-prior 0,5"
    found = run(f"exact hierarchical-normal {line} --prior-scale 5 --json")

    def joint(tau):
        covariance = np.diag(SCHOOLS.se**2 + tau**2) + 25
        return stats.multivariate_normal.pdf(SCHOOLS.effect, cov=covariance) * stats.halfcauchy.pdf(
            tau, 0, 5
        )

    evidence, _ = integrate.quad(joint, 0, np.inf, epsabs=0)
    assert found.json["log_evidence"]["value"] == pytest.approx(np.log(evidence), abs=1e-6)
    assert found.column("labels", "theta") == [[x] for x in "ABCDEFGH"]
    assert set(np.argsort(found.column("mean", "theta"))[-2:]) == {0, 6}  # A and G lead


def test_raw_measurements_of_known_noise_are_their_groups_means(run):
    trial().groupby("site").score.mean().to_frame().assign(se=2 / 20**0.5).to_csv("means.csv")
    line = "exact hierarchical-normal --column score --group site --json"
    raw, means = run(f"{line} trial.csv --noise-sd 2"), run(f"{line} means.csv --sd-column se")
    assert raw.column("mean", "theta") == pytest.approx(means.column("mean", "theta"))


def test_the_noise_of_raw_measurements_is_integrated_out(run):
    """Groups so far apart are not pooled, and each has the interval of a one-way analysis."""
    frame = pd.DataFrame({"g": [*"cabcab"], "y": [2e4, 0, 1e4, 2e4 + 3, 1, 1e4 + 2]})
    frame.to_csv("rows.csv", index=False)
    found = run("exact hierarchical-normal rows.csv --column y --group g --json")
    assert found.json["defaults"]["--noise-prior"] == "jeffreys"
    assert found.column("labels", "theta") == [["a"], ["b"], ["c"]]
    groups = frame.groupby("g").y
    expected = stats.t.ppf(0.975, 3, groups.mean(), np.sqrt(groups.var().mean() / 2))
    assert found.column("upper", "theta") == pytest.approx(expected, abs=0.01)


def test_an_informed_t_test(run):
    SLEEP.to_csv("sleep.csv", index=False)
    line = "exact t-test sleep.csv --column second --paired-with first --json"
    found = run(f"{line} --prior normal --location 0.5 --scale 0.3").json
    t, stretch = stats.ttest_rel(SLEEP.second, SLEEP["first"]).statistic, 1.9**0.5
    expected = stats.nct.pdf(t, 9, 0.5 * 10**0.5 / stretch, scale=stretch) / stats.t.pdf(t, 9)
    assert found["bayes_factor"] == pytest.approx(expected)


def test_a_factor_enters_whole_whatever_its_baseline(run):
    y = np.add.outer([0, 0.55, -0.55], stats.norm.ppf((np.arange(12) + 0.5) / 12).round(2)).ravel()
    pd.DataFrame({"g": np.repeat([*"abc"], 12), "y": y}).to_csv("factor.csv", index=False)
    line = "exact regression factor.csv --target y --categorical g --prior zellner-siow --json"
    whole = run(f"{line} --inclusion 1").json["bayes_factor"]
    assert whole == pytest.approx(1.908, abs=5e-4)
    for baseline in "abc":
        found = run(f"{line} --baseline g={baseline}").json
        assert found["bayes_factor"] == pytest.approx((1 + whole) / 2)
        chance = pytest.approx(whole / (1 + whole))
        assert found["inclusion"] == [{"feature": "g", "probability": chance}]


def test_features_that_are_kept_stay_in_every_subset(run):
    line = "exact regression trial.csv --target score --prior zellner-siow --json --features before"
    null, both = (run(f"{line} {x} --inclusion 1").json for x in ("", "--categorical site"))
    found = run(f"{line} --categorical site --keep Before").json
    assert found["bayes_factor"] == pytest.approx((null["bayes_factor"] + both["bayes_factor"]) / 2)
    assert [row["feature"] for row in found["inclusion"]] == ["site"]


def test_successes_from_labels_or_from_counts(run):
    counts = trial().cured.eq("yes").groupby(trial().site).agg(["sum", "size"])
    counts.to_csv("counts.csv")
    expected = tb.cases.hierarchical_binomial(counts["sum"], counts["size"]).exact.mean["theta"]
    for data in ("trial.csv --column cured", "counts.csv --column sum --trials-column size"):
        found = run(f"exact hierarchical-binomial {data} --group site --json")
        assert found.column("mean", "theta") == pytest.approx(expected)


@pytest.mark.parametrize(("option", "success"), [("", "yes"), ("--success NO", "no")])
def test_logistic_regression_matches_scikit_learn(run, option, success):
    frame = trial()
    X = frame[["before"]].assign(placebo=frame.arm == "placebo")
    fit = linear_model.LogisticRegression(C=4, tol=1e-12, solver="newton-cholesky")
    fit.fit(X, frame.cured == success)
    frame[:2].to_csv("new.csv", index=False)
    line = "trial.csv --target cured --features before --categorical arm --prior-sd 2"
    found = run(f"exact logistic {line} {option} --predict new.csv --json")
    assert found.column("map", "w") == pytest.approx(fit.coef_[0], abs=1e-5)
    for row, chance in zip(found.json["predictions"], fit.predict_proba(X[:2])[:, 1], strict=True):
        assert 0 < row["lower"] < chance < row["upper"] < 1
        assert row["mean"] == pytest.approx(chance, abs=row["sd"] / 4)


@pytest.mark.slow
def test_the_default_logistic_prior_follows_the_units(run):
    trial().eval("before = 1e4 * before + 1e7").to_csv("units.csv", index=False)
    line = "exact logistic --target cured --features before --json"
    old, new = (run(f"{line} {x}.csv").column("sd", "w")[0] for x in ("trial", "units"))
    assert new * 1e4 == pytest.approx(old, rel=1e-3)


def test_inclusion_probabilities_against_liangs_formula(run):
    frame = houses(30)

    def log_bayes_factor(names):
        r2 = (
            linear_model.LinearRegression()
            .fit(frame[names], frame.price)
            .score(frame[names], frame.price)
        )
        log_g = np.linspace(-10, 30, 4001)
        g, prior = np.exp(log_g), stats.invgamma(0.5, scale=15)
        given_g = (29 - len(names)) / 2 * np.log1p(g) - 29 / 2 * np.log1p(g * (1 - r2))
        return special.logsumexp(given_g + prior.logpdf(g) + log_g) + np.log(0.01)

    factors = np.exp([0, *map(log_bayes_factor, [["rooms"], ["age"], ["rooms", "age"]])])
    line = "exact regression houses.csv --target price --drop area --prior zellner-siow"
    line += " --prior-scale 1"
    found = run(f"{line} --json").json
    assert found["bayes_factor"] == pytest.approx(factors.mean(), rel=1e-5)
    chances = {row["feature"]: row["probability"] for row in found["inclusion"]}
    expected = {"rooms": factors[[1, 3]].sum(), "age": factors[[2, 3]].sum()}
    assert chances == pytest.approx({k: x / factors.sum() for k, x in expected.items()}, rel=1e-5)
    assert "Inclusion" in run(line).out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "prior"),
    [("horseshoe", tb.priors.horseshoe(2)), ("student-t --df 5", stats.t(5, scale=2))],
)
def test_the_heavy_tailed_priors(run, option, prior):
    frame = houses(30)
    case = tb.cases.regression(frame[["rooms"]], frame.price, prior=prior, noise_sd=40)
    line = f"exact regression houses.csv --target price --features rooms --prior {option} --json"
    found = run(f"{line} --prior-scale 2 --noise-sd 40").json
    assert found["log_evidence"]["value"] == pytest.approx(case.exact.log_evidence.value)
    assert run(line).json["defaults"].keys() == {"--prior-scale", "--noise-prior"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("t-test trial.csv --column score --group site", "compares two groups"),
        ("t-test trial.csv --column score --group arm --paired-with before", "leave it out"),
        ("t-test trial.csv --column score --paired-with score", "two options"),
        ("t-test trial.csv --column score --group arm --baseline none", "but not 'none'"),
        ("t-test more.csv --column one", "constant"),
        ("logistic trial.csv --target site --features age", "two sides"),
        ("logistic trial.csv --target arm --features age", "--success"),
        ("hierarchical-normal houses.csv --column price --group age", "--sd-column"),
        ("hierarchical-normal houses.csv --column price --group area --sd-column age", "above 0"),
        ("hierarchical-binomial trial.csv --column age --group site", "--trials-column"),
        ("hierarchical-binomial survey.csv --column events --trials-column hours --group same",
         "row 3"),
        ("regression houses.csv --target price --prior horseshoe --inclusion 0.5", "leave it out"),
    ],
)  # fmt: skip
def test_a_mistake_is_named(run, line, message):
    done = run(f"exact {line}")
    assert (done.status, done.out) == (2, "")
    assert message in done.err


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "t-test trial.csv --column score --group arm",
        "logistic trial.csv --target cured --features age --categorical arm",
    ],
)
def test_the_twin_passes(run, line):
    assert run(f"check {line} --seed 1 --level 1e-4 --json").json["verdict"] == "pass"

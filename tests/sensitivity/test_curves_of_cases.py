"""Curves of exact cases: the table, the conclusion, the picture and the summary."""

import json
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special, stats

import twinbayes as tb

HEADS, TAILS = 61, 39
STRENGTHS = np.geomspace(0.1, 100, 25)
FAIR = tb.cases.coin(HEADS, TAILS, prior=(1e12, 1e12)).exact.log_evidence
SAVED = Path(__file__).parents[1] / "data" / "formats" / "sensitivity-1.json"


def coin(a, b=None):
    return tb.cases.coin(HEADS, TAILS, prior=(a, a if b is None else b))


def log_factor(a, b=None):
    b = a if b is None else b
    return special.betaln(a + HEADS, b + TAILS) - special.betaln(a, b) + 100 * np.log(2)


def legend(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


@pytest.fixture(scope="module")
def curve():
    return tb.sensitivity(coin, {"a": STRENGTHS}, against=FAIR, interval=0.9)


def test_the_table_is_exact(curve):
    table, posterior = curve.table, stats.beta(STRENGTHS + HEADS, STRENGTHS + TAILS)
    assert list(table)[:5] == ["a", "log_evidence", "se", "reliable", "log_bayes_factor"]
    assert np.allclose(table["log_bayes_factor"], log_factor(STRENGTHS), atol=1e-8)
    assert np.allclose(table["mean(theta)"], posterior.mean())
    assert np.allclose(table[["lower(theta)", "upper(theta)"]].T, posterior.interval(0.9))
    assert curve.reliable
    assert not curve.warnings


def test_the_peak_and_the_turn_are_where_the_formula_has_them(curve):
    assert curve.peak == {"a": STRENGTHS[log_factor(STRENGTHS).argmax()]}
    (turn,) = curve.turns
    assert turn["a"] == pytest.approx(optimize.brentq(log_factor, 0.1, 5), rel=0.005)
    assert f"turns near a = {turn['a']:.4g}" in " ".join(str(curve).split())
    assert max(map(len, str(curve).splitlines())) <= 100


def test_the_order_of_the_values_is_kept_and_changes_nothing(curve):
    shuffled = np.random.default_rng(0).permutation(STRENGTHS)
    other = tb.sensitivity(coin, {"a": shuffled}, against=FAIR)
    assert other.table["a"].tolist() == shuffled.tolist()
    assert (other.peak, other.turns) == (curve.peak, curve.turns)
    star = next(x for x in other.plot().axes[0].lines if x.get_label().startswith("peak"))
    assert star.get_xdata() == curve.peak["a"]


def test_a_crossing_within_the_error_is_no_turn():
    found = tb.sensitivity(coin, {"a": STRENGTHS}, against=replace(FAIR, se=3.0))
    assert found.turns == []
    assert np.allclose(found.table["log_bayes_factor_se"], 3)
    (band,) = found.plot().axes[0].collections
    assert band.get_paths()[0].vertices[:, 1].max() == pytest.approx(
        log_factor(STRENGTHS).max() + 6
    )


def test_what_is_not_reliable_is_flagged_and_concludes_nothing():
    def doubted(a):
        return replace(coin(a).exact, doubts=("Too rough.",) * (a == 10))

    found = tb.sensitivity(doubted, {"a": [1, 10, 1000]})
    assert found.table["reliable"].tolist() == [True, False, True]
    assert (found.peak, found.warnings) == ({"a": 1}, ["At a = 10: Too rough."])
    assert "leaves out 1 of the 3" in found.conclusion
    assert "not reliable" in legend(found.plot())
    rival = replace(FAIR, reliable=False, warnings=("Stuck.",))
    found = tb.sensitivity(coin, {"a": [0.1, 10]}, against=rival)
    assert (found.peak, found.turns, found.warnings) == (None, [], ["against: Stuck."])


def test_the_plot_marks_the_peak_and_the_turn(curve):
    figure = curve.plot()
    assert [x.split()[0] for x in legend(figure)] == ["1/3", "turns", "peak"]
    assert [x.get_ylabel() for x in figure.axes] == ["Bayes factor for the model", "theta"]
    top, bottom = figure.axes
    for place, text in zip(top.get_yticks(), top.get_yticklabels(), strict=True):
        assert np.exp(place) == pytest.approx(Fraction(text.get_text()))
    assert {"1", "10"} <= {text.get_text() for text in bottom.get_xticklabels()}
    assert figure.axes[-1].get_xscale() == "log"


@pytest.mark.parametrize("count", [2, 7])
def test_two_hyperparameters_give_lines_or_a_map(count, tmp_path):
    settings = {"b": np.linspace(1, 13, count), "a": np.geomspace(0.5, 32, 7)}
    found = tb.sensitivity(coin, settings, against=FAIR, variables=())
    assert np.allclose(found.table["log_bayes_factor"], log_factor(found.table.a, found.table.b))
    sides = log_factor(settings["a"], settings["b"][:, None]) > 0
    assert len(found.turns) == sum(np.diff(sides, axis=axis).sum() for axis in (0, 1)) > 0
    figure = found.plot()
    figure.savefig(tmp_path / "curve.png", dpi=30)
    assert figure.axes[0].get_xlabel() == ("a" if count == 2 else "b")
    assert ("b = 13" in legend(figure)) == (count == 2)


def test_values_that_are_not_numbers_are_categories():
    priors = [(0.1, 0.1), stats.beta(12, 8), np.array([1, 30])]
    found = tb.sensitivity(
        lambda prior: tb.cases.coin(HEADS, TAILS, prior=prior), {"prior": priors}, against=FAIR
    )
    assert (found.peak["prior"], found.turns) == (priors[1], [])
    assert found.plot().axes[-1].get_xticklabels()[0].get_text() == "(0.1, 0.1)"
    assert json.loads(json.dumps(found.summary()))["rows"][2]["prior"] == [1, 30]


def test_the_data_may_vary_only_if_the_rival_varies_with_them():
    def tosses(n, prior=(1, 1)):
        return tb.cases.coin(3 * n, n, prior=prior)

    with pytest.raises(tb.InputError, match="do not lie on one curve"):
        tb.sensitivity(tosses, {"n": [1, 10]})
    found = tb.sensitivity(
        tosses, {"n": [1, 10]}, against=lambda n: tosses(n, (1e12, 1e12)).exact.log_evidence
    )
    truth = [special.betaln(3 * n + 1, n + 1) + 4 * n * np.log(2) for n in (1, 10)]
    assert np.allclose(found.table["log_bayes_factor"], truth)
    assert found.peak == {"n": 10}


def test_elements_take_the_labels_of_the_case():
    def case(a):
        return tb.cases.categorical({"red": 3, "blue": 5, "green": 0}, prior=a)

    table = tb.sensitivity(case, {"a": [1, 2]}).table
    assert np.allclose(table.filter(regex=r"mean.*\[blue\]").T, [6 / 11, 7 / 14])


def test_the_summary_has_the_saved_form():
    found = tb.sensitivity(coin, {"a": [0.1, 1, 10]}, against=FAIR).summary()
    saved = json.loads(SAVED.read_text(encoding="utf-8"))
    assert json.loads(json.dumps(found, allow_nan=False)).keys() == saved.keys()
    assert found["format_version"] == saved["format_version"]
    for row, old in zip(found["rows"], saved["rows"], strict=True):
        assert row == pytest.approx(old)


@pytest.mark.parametrize(
    ("model", "settings", "options", "message"),
    [
        (coin, [1, 2], {}, "give a dict"),
        (coin, dict.fromkeys("abc", (1,)), {}, "one or two"),
        (coin, {"a": 1}, {}, "give a list of values"),
        (coin, {"a": []}, {}, "give a list of values"),
        (coin, {"a": [1, np.nan]}, {}, r"a\[1\] is nan"),
        (coin, {"a": [1, 2, 1]}, {}, "each value once"),
        (coin, {"a": range(200), "b": range(200)}, {}, "40,000 combinations"),
        (coin, {"se": [1]}, {}, "rename"),
        (coin, {"width": [1]}, {}, "cannot be called with width"),
        (coin(1), {"a": [1]}, {}, "give a function that builds it"),
        (coin, {"a": [1]}, {"idata": {}}, "idata belongs to one model"),
        (coin, {"a": [1]}, {"against": -3.0}, "against is a float"),
        (coin, {"a": [1]}, {"against": coin}, "against returned a Case"),
        (coin, {"a": [1]}, {"against": tb.cases.coin(1, 1).exact.log_evidence}, "different"),
        (coin, {"a": [1]}, {"variables": "p"}, "variables holds 'p'"),
        (coin, {"a": [1]}, {"interval": 95}, "between 0 and 1"),
        (coin, {"a": [1]}, {"seed": -1}, "seed"),
        (lambda a: a, {"a": [1]}, {}, "returned a int"),
        ("coin", {"a": [1]}, {}, "model is a str"),
    ],
)
def test_bad_input_is_refused(model, settings, options, message):
    with pytest.raises(tb.InputError, match=message):
        tb.sensitivity(model, settings, **options)


def test_cases_do_not_load_pymc():
    code = (
        "import sys, twinbayes as tb\n"
        "tb.sensitivity(lambda a: tb.cases.coin(2, 8, prior=(a, a)), {'a': [1, 2]}).summary()\n"
        "assert not {'pymc', 'pytensor'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

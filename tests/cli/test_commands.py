"""``exact`` and ``check``, run in this process as a user would type them."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from command_line import houses
from scipy import stats
from sklearn import linear_model

import twinbayes as tb
from twinbayes._cli.families import FAMILIES
from twinbayes.tables import text
from twinbayes.testing import check_case

HOSTILE = ["<script>alert(1)</script>", "a|b [red] $x^$", "a/b, \x1b[31m"]


@pytest.mark.parametrize("command", ["exact", "check"])
def test_every_help_has_an_example(run, command):
    for family in ["", *FAMILIES]:
        assert f"Example: twinbayes {command} {family}" in run(f"{command} {family} --help").out


@pytest.mark.parametrize("family", FAMILIES)
def test_every_example_runs(run, tmp_path, family):
    houses(30).to_excel("houses.xlsx", index=False)
    (tmp_path / "points.csv").write_text("x,y\n1,2\n0,1\n3,1\n")
    done = run(f"exact {family} {FAMILIES[family].example}")
    assert done.status == 0, done.err
    assert "Log evidence" in done.out


def test_help_and_a_closed_form_load_little():
    script = (
        "import sys, contextlib\nfrom twinbayes._cli import main\n"
        "for line, heavy in [('--help', 'numpy'), ('exact coin --heads 1 --tails 2', "
        "'pymc pandas xarray pyarrow matplotlib')]:\n"
        "    with contextlib.suppress(SystemExit): main(line.split())\n"
        "    assert not sys.modules.keys() & heavy.split(), line"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_coin(run):
    found = run("exact coin --heads 65 --tails 35 --interval 0.9 --json")
    assert found.json["log_evidence"]["value"] == pytest.approx(-4.615120516841)
    assert found.column("lower", "theta") == pytest.approx([stats.beta.ppf(0.05, 66, 36)])
    assert found.json["defaults"] == {"--prior": [1, 1]}
    for options, mean in [("", 4 / 6), ("--success TAILS", 2 / 6)]:
        found = run(f"exact coin survey.csv --column Result {options} --json")
        assert found.column("mean", "theta") == pytest.approx([mean])
    never = run("exact coin survey.csv --column same --success b --failure a --json")
    assert never.column("mean", "theta") == pytest.approx([1 / 6])


def test_a_narrow_posterior_shows_enough_digits(run):
    out = run("exact coin --heads 500000000000 --tails 500000000000").out
    assert "0.49999902" in out


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("survey.csv --column answer", {"No": 2, "Yes": 4}),
        ("survey.csv --column answer --count-column events", {"No": 1, "Yes": 9}),
        ("survey.csv --column answer --categories yes,no,maybe --prior 1,2,3",
         {"yes": 4, "no": 3, "maybe": 3}),
        ("survey.csv --column answer --prior yes=5,no=1", {"No": 2, "Yes": 8}),
        ("""--counts '"a, b=5",c=0'""", {"a, b": 6, "c": 1}),
        ("--counts 5,0", {"1": 6, "2": 1}),
    ],
)  # fmt: skip
def test_categorical(run, options, expected):
    found = run(f"exact categorical {options} --json")
    assert found.column("labels", "theta") == [[label] for label in expected]
    alpha = np.array([*expected.values()])
    assert found.column("mean", "theta") == pytest.approx(alpha / alpha.sum())


def test_poisson(run):
    found = run(
        "exact poisson survey.csv --column events --exposure-column hours --prior 2,1 --json"
    )
    assert found.column("mean", "rate") == pytest.approx([10 / 5.5])
    assert run("exact poisson --counts 300,500 --json").column("mean", "rate") == pytest.approx(
        [400], rel=2e-3
    )


def test_number_game(run):
    found = run("exact number-game 16 8 2 64 --json").json
    assert found["posterior"][0]["labels"] == ["powers of 2"]
    assert found["posterior"][0]["probability"] == pytest.approx(0.973536, abs=1e-6)
    assert found["predictions"][0] == {"number": 4, "probability": pytest.approx(1)}
    own = run("exact number-game 2 --hypothesis small=1-3 --hypothesis two=2 --json")
    assert own.column("probability", "h") == pytest.approx([0.75, 0.25])


def test_normals(run):
    data = houses(30)[["rooms", "age"]]
    given = "--cov '2,1;1,3' --prior-mean 0 --prior-cov 1,4"
    found = run(f"exact normal-mean houses.csv --drop area,price {given} --json")
    precision = 30 * np.linalg.inv([[2, 1], [1, 3]])
    mean = np.linalg.solve(precision + np.diag([1, 0.25]), precision @ data.mean())
    assert found.column("mean", "mu") == pytest.approx(mean)
    found = run("exact normal-precision houses.csv --columns age --mean 0 --nu 2 --scale 1 --json")
    assert found.column("mean", "precision") == pytest.approx([32 / (1 + data.age @ data.age)])
    found = run("exact normal-wishart houses.csv --columns rooms --columns age --json")
    assert found.column("labels", "precision") == [["rooms"] * 2, ["rooms", "age"], ["age"] * 2]
    assert found.json["defaults"].keys() == {"--prior-mean", "--kappa", "--nu", "--scale"}


@pytest.mark.parametrize("rows", [30, 3000])
def test_standardised_regressions_match_scikit_learn(run, monkeypatch, rows):
    monkeypatch.setattr(text, "CHARACTERS_AT_A_TIME", 30_000)
    frame = houses(rows)
    frame.to_csv("all.csv", index=False)
    frame.iloc[:3, ::-1].to_csv("new.csv", index=False, sep=";", decimal=",")
    X, y = frame.drop(columns="price"), frame.price
    X = (X - X.mean()) / X.std(ddof=0)
    common = "all.csv --target price --standardize --noise-sd 5 --predict new.csv --json"

    found, fit = run(f"exact ridge {common} --prior-sd 0.5"), linear_model.Ridge(100).fit(X, y)
    assert found.column("mean", "w") == pytest.approx(fit.coef_)
    assert [row["mean"] for row in found.json["predictions"]] == pytest.approx(fit.predict(X[:3]))
    assert all(row["upper"] - row["lower"] > 2 * 1.96 * 5 for row in found.json["predictions"])
    fit = linear_model.Lasso(25 / (rows * 0.1), tol=1e-12).fit(X, y)
    assert run(f"exact lasso {common} --prior-scale 0.1").column("map", "w") == pytest.approx(
        fit.coef_, abs=1e-7
    )


@pytest.mark.parametrize(
    ("cells", "new", "message"),
    [
        (["1.100", "900", "1.400"], "1.200", "--decimal"),
        (["10%", "12%", "16%"], "12", "bare numbers, and in the first file it has '%'"),
        (["$10", "$12", "$16"], "€12", "'€', and in the first file it has '$'"),
    ],
)
def test_rows_to_predict_are_not_read_on_another_scale(run, cells, new, message):
    pd.DataFrame({"x": cells, "y": ["1,5", "0,2", "2,9"]}).to_csv("old.csv", index=False)
    pd.DataFrame({"name": ["A"], "x": [new]}).to_csv("new.csv", index=False)
    done = run("exact ridge old.csv --target y --predict new.csv")
    assert done.status == 2
    assert message in done.err


def test_one_workbook_holds_the_data_and_the_rows_to_predict(run):
    with pd.ExcelWriter("both.xlsx") as book:
        houses(30).to_excel(book, sheet_name="sold", index=False)
        houses(2).drop(columns="price").to_excel(book, sheet_name="new", index=False)
    line = "exact ridge both.xlsx --target price --predict both.xlsx --json"
    assert "--predict-sheet" in run(line).err
    assert len(run(f"{line} --predict-sheet new").json["predictions"]) == 2


def test_the_intercepts_prior_is_stated_in_its_units(run):
    line = "exact ridge houses.csv --target price --intercept 0,5"
    assert "Normal(0, 5 × the noise sd) intercept" in run(f"{line} --json").json["description"]
    assert "Normal(0, 5) intercept" in run(f"{line} --noise-sd 2 --json").json["description"]


def test_a_mean_that_does_not_exist_is_null(run):
    line = "exact ridge houses.csv --target price --last-row 2 --prior-sd 1 --json --noise-prior"
    assert run(f"{line} 0.1,1").column("mean", "w") == [None] * 3
    assert run(f"{line} 0.6,1").column("mean", "w") == [0] * 3


def test_an_enormous_kappa_pins_the_mean(run):
    found = run("exact normal-wishart houses.csv --columns age --prior-mean 7 --kappa 1e308 --json")
    assert found.column("mean", "mu") == [7]


def test_a_closed_pipe_is_not_a_failed_check():
    command = [sys.executable, "-c", "from twinbayes._cli import main; main()"]
    line = "exact coin --heads 1 --tails 2"
    with subprocess.Popen(command + line.split(), stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 141


def test_the_twin_of_a_long_standardised_file_agrees(run, monkeypatch):
    def check_without_sampling(case, **options):
        check_case(case)
        raise SystemExit(0)

    monkeypatch.setattr(tb, "check", check_without_sampling)
    houses(1500).to_csv("long.csv", index=False)
    done = run("check ridge long.csv --target price --standardize")
    assert done.status == 0, done.err


@pytest.mark.parametrize("family", ["ridge", "lasso"])
@pytest.mark.parametrize("options", ["", "--noise-sd 5", "--intercept none"])
def test_defaults_are_weak_and_stated(run, family, options):
    found = run(f"exact {family} houses.csv --target price {options} --json")
    mean, mle, sd = (np.array(found.column(key, "w")) for key in ("mean", "mle", "sd"))
    assert np.all(np.abs(mean - mle) < 0.1 * sd)
    assert all(f"Default {x}" in " ".join(found.json["notes"]) for x in found.json["defaults"])
    assert len(found.json["defaults"]) == 2 - ("noise" in options)


def test_defaults_follow_the_units(run):
    (houses(30) * [1e-6, 1, 1, 1e9]).to_csv("units.csv", index=False)
    old, new = (run(f"exact ridge {x}.csv --target price --json") for x in ("houses", "units"))
    assert new.column("sd", "w") == pytest.approx(
        np.multiply(old.column("sd", "w"), [1e15, 1e9, 1e9])
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("exact coin --heads 1", "both --heads and --tails"),
        ("exact coin --heads -1 --tails 1", "heads is -1"),
        ("exact coin --heads 1 --tails 1 --prior 2", "2 numbers"),
        ("exact coin --heads 1 --tails 1 --interval 95", "between 0 and 1"),
        ("exact coin --heads x --tails 1", "--heads"),
        ("exact coin survey.csv --column result --heads 3", "--heads is given"),
        ("exact coin survey.csv", "--column: 'result', 'answer'"),
        ("exact coin survey.csv --column events", "two sides"),
        ("exact coin survey.csv --column result --success head", "not 'head'"),
        ("exact coin survey.csv --column same --success b", "--failure"),
        ("exact coin nowhere.csv --column x", "nowhere.csv: it could not be read"),
        ("exact coin . --column x", "could not be read"),
        ("exact coin survey.csv --column result --encoding rot13", "--encoding"),
        ("exact categorical survey.csv --column same", "--categories"),
        ("exact categorical survey.csv --column answer --prior 1,2", "no known order"),
        ("exact categorical survey.csv --column answer --categories yes,maybe", "'No' is not in"),
        ("exact categorical survey.csv --column answer --count-column hours", "row 3, column"),
        ("exact categorical --counts a=1,A=2", "label of its own"),
        ("exact poisson survey.csv --column hours", "row 3, column 'hours' holds 0.5"),
        ("exact poisson --counts 1,2 --exposure 0", "exposure"),
        ("exact number-game 500", "up to 100"),
        ("exact number-game 2 --hypothesis all=1-9999999999", "limit of 100,000"),
        ("exact normal-mean houses.csv --cov '1,2;3'", "4 numbers"),
        ("exact normal-wishart more.csv --drop city", "'one' does not vary"),
        ("exact ridge houses.csv --target prize", "Did you mean 'price'"),
        ("exact ridge houses.csv --target price --features age,price", "is the target"),
        ("exact ridge houses.csv --target price --prior-sd 1,2", "or 3: one for each feature"),
        ("exact ridge houses.csv --target price --noise-sd nan", "noise_sd is nan"),
        ("exact ridge houses.csv --target price --noise-sd 1 --noise-prior 1,1", "leave it out"),
        ("exact ridge houses.csv --target price --intercept yes", "flat, none"),
        ("exact ridge houses.csv --target price --predict survey.csv", "is called 'area'"),
        ("exact ridge indexed.csv --target price", "--drop 'column 1'"),
        ("exact ridge more.csv --target price --drop-missing", "'city' holds text"),
        ("exact lasso more.csv --target price --drop city --standardize", "'one' does not vary"),
        ("check coin --heads 1 --tails 1 --out houses.csv", "not a folder"),
        ("check coin --heads 1 --tails 1 --draws 10000000", "--draws"),
        ("check coin --heads 1 --tails 1 --sampler best", "nutpie"),
        ("check ridge houses.csv --target price --draws 1000000 --chains 64", "100,000,000"),
    ],
)  # fmt: skip
def test_a_mistake_gets_a_message_and_status_2(run, line, message):
    done = run(f"{line} --json")
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_too_many_features_are_refused_before_the_rows_are_read(run, tmp_path):
    (tmp_path / "wide.csv").write_text(
        ",".join(f"x{j}" for j in range(302)) + "\n" + "?," * 301 + "?"
    )
    assert "limit of 300" in run("exact lasso wide.csv --target x0").err


def test_the_status_is_that_of_the_verdict(run, monkeypatch):
    line = "check coin --heads 65 --tails 35 --seed 1 --level 1e-4"
    assert run(f"{line} --json").json["verdict"] == "pass"
    assert run(f"{line} --draws 40").status == 3
    coin = tb.cases.coin
    wrong = coin(50, 50).build
    monkeypatch.setattr(tb.cases, "coin", lambda *a, **k: replace(coin(*a, **k), build=wrong))
    done = run(line)
    assert done.status == 1
    assert "FAIL" in done.out
    monkeypatch.setattr(tb.cases, "coin", lambda *a, **k: 1 / 0)
    assert run(line).status == 70


@pytest.mark.slow
def test_hostile_names_stay_text_from_the_file_to_the_report(run, tmp_path):
    houses(30).set_axis([*HOSTILE, "[/bold]"], axis=1).to_csv("hostile.csv", index=False)
    (tmp_path / "report").mkdir()
    (tmp_path / "report/mine.txt").write_text("mine")
    done = run(
        "check ridge hostile.csv --target [/bold] --seed 1 --level 1e-4 --noise-sd 5 --out report"
    )
    assert done.status == 0, done.err
    for out in (done.out, run("report report").out):
        assert "\x1b" not in out
        assert "Default --prior-sd" in out
        assert "[red]" in out
    assert f"w[{HOSTILE[0]}]" in done.out
    for page in ("report.html", "README.md"):
        assert "<script>alert" not in (tmp_path / "report" / page).read_text()
    assert list(tb.load("report").labels["w"]) == HOSTILE
    assert (tmp_path / "report/mine.txt").read_text() == "mine"

"""``--categorical``, ``--by`` and ``--sensitivity``, against the same done by hand."""

import numpy as np
import pandas as pd
import pytest
from command_line import houses, trial
from scipy import special
from sklearn import linear_model

import twinbayes as tb
from twinbayes.cases import linear
from twinbayes.tables import text

RIDGE = "ridge trial.csv --target score --drop cured --noise-sd 1 --prior-sd 0.5"


@pytest.mark.parametrize("rows", [60, 3000])
@pytest.mark.parametrize(("option", "baseline"), [("", "Bergen"), ("--baseline site=OSLO", "Oslo")])
def test_indicators_match_pandas_and_scikit_learn(run, monkeypatch, rows, option, baseline):
    monkeypatch.setattr(text, "CHARACTERS_AT_A_TIME", 20_000)
    frame = trial(rows).sort_values("site", ascending=False)  # a level first appears far down
    frame.to_csv("trial.csv", index=False)
    frame.iloc[[-1, 0], ::-1].assign(site=["bergen ", "TROMSØ"]).to_csv("new.csv", index=False)
    X = pd.get_dummies(frame.drop(columns=["score", "cured"]), prefix_sep="=", dtype=float)
    X = X.drop(columns=["arm=drug", f"site={baseline}"])
    fit = linear_model.Ridge(4).fit(X, frame.score)

    found = run(f"exact {RIDGE} --categorical arm,site {option} --predict new.csv --json")
    assert found.column("labels", "w") == [[name] for name in X]
    assert found.column("mean", "w") == pytest.approx(fit.coef_)
    assert found.json["baselines"] == {"arm": "drug", "site": baseline}
    assert f"'site' is {baseline!r}" in " ".join(found.json["notes"])
    predicted = [row["mean"] for row in found.json["predictions"]]
    assert predicted == pytest.approx(fit.predict(X.iloc[[-1, 0]]))


def test_numbers_as_levels_are_sorted_by_value_and_a_dropped_row_adds_none(run, tmp_path):
    (tmp_path / "doses.csv").write_text("dose,y\n10,1\n0.5,2\n0.25,3\n-1,\n10.0,2\n")
    found = run("exact ridge doses.csv --target y --categorical dose --drop-missing --json")
    assert found.column("labels", "w") == [["dose=0.5"], ["dose=10"]]


@pytest.mark.parametrize(
    "command",
    [
        "coin FILE --column cured",
        "categorical FILE --column arm",
        "poisson FILE --column age",
        "normal-wishart FILE --drop arm,cured",
        "ridge FILE --target score --categorical arm,cured --standardize --predict FILE",
        "t-test FILE --column score --group arm",
        "hierarchical-normal FILE --column score --group arm",
    ],
)
def test_each_group_gets_the_answer_of_its_own_rows(run, command):
    whole = run(f"exact {command.replace('FILE', 'trial.csv')} --by site --json").json
    assert [group["group"] for group in whole["groups"]] == ["Bergen", "Oslo", "Tromsø"]
    for group in whole["groups"]:
        rows = trial().query(f"site == '{group['group']}'")
        rows.drop(columns="site").to_csv("part.csv", index=False)
        alone = run(f"exact {command.replace('FILE', 'part.csv')} --json").json
        assert whole.keys() == alone.keys()
        assert group["log_evidence"]["value"] == pytest.approx(alone["log_evidence"]["value"])
        for table in ("posterior", "predictions"):
            means = [x["mean"] for x in whole[table] or [] if x["group"] == group["group"]]
            assert means == pytest.approx([x["mean"] for x in alone[table] or []])
    total = sum(group["log_evidence"]["value"] for group in whole["groups"])
    assert whole["log_evidence"]["value"] == pytest.approx(total)


def test_groups_share_one_table_and_the_files_categories_and_decimal_mark(run, tmp_path):
    (tmp_path / "few.csv").write_text('g,label,x\na,red,"1,250"\na,red,"2,500"\nb,tan,"0,5"\n')
    out = run("exact categorical few.csv --column label --by g").out
    assert (out.count("The exact posterior"), out.count("theta[tan]")) == (1, 2)
    line = "exact normal-mean few.csv --columns x --cov 1 --by g --json"
    assert run(line).column("mle", "mu") == [1.875, 0.5]


def test_the_curve_of_a_coin(run):
    line = "exact coin --heads 6 --tails 2 --sequence --sensitivity 'prior=1,1;2,5'"
    expected = [special.betaln(6 + a, 2 + b) - special.betaln(a, b) for a, b in [(1, 1), (2, 5)]]
    rows = run(f"{line} --json").json["sensitivity"]
    assert [row["log_evidence"] for row in rows] == pytest.approx(expected)
    assert f"{expected[1]:.5f}" in run(line).out


def test_the_curve_of_a_file_is_that_of_separate_commands(run):
    line = "exact ridge houses.csv --target price --json"
    rows = run(f"{line} --sensitivity prior-sd=0.1,10 --sensitivity noise-sd=4,8").json
    assert len(rows["sensitivity"]) == 4
    for row in rows["sensitivity"]:
        alone = run(f"{line} --prior-sd {row['prior_sd']} --noise-sd {row['noise_sd']}").json
        assert row["log_evidence"] == pytest.approx(alone["log_evidence"]["value"])


@pytest.mark.parametrize("index", [["id"], ["id", "when"], None])
def test_a_saved_index_is_no_feature(run, index):
    frame = houses(30).assign(id=np.arange(30) ** 2, when=pd.Timestamp(2024, 1, 1))
    frame = frame.set_index(index) if index else frame.set_axis(frame.id.to_numpy())
    frame[houses(1).columns].to_parquet("houses.parquet")
    pd.read_csv("indexed.csv").to_csv("twice.csv", index=False)
    answers = [
        run(f"exact ridge {file} --target price --json").column("mean", "w")
        for file in ("houses.csv", "houses.parquet", "twice.csv")
    ]
    assert answers[1:] == [pytest.approx(answers[0])] * 2


def test_exact_factors_the_rows_for_one_twin_only(run, monkeypatch):
    houses(1500).to_csv("long.csv", index=False)
    monkeypatch.setattr(linear, "compress", None)
    assert run("exact ridge long.csv --target price --standardize").status == 0
    data = tb.cases.in_chunks([([[1], [2]], [1, 3])], exact_only=True)
    with pytest.raises(tb.InputError, match="exact_only"):
        tb.cases.ridge(data, prior_sd=1, noise_sd=1).build()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (RIDGE, "give --categorical 'arm'"),
        ("ridge trial.csv --target cured --features age", "use logistic"),
        (f"{RIDGE} --categorical arm,site --predict new.csv", "row 3, column 'site' holds 'Rome'"),
        (f"{RIDGE} --categorical arm --by site --predict new.csv", "'Rome': row 3 is in a group"),
        (f"{RIDGE} --categorical arm,site --baseline site=Rome", "but not 'Rome'"),
        (f"{RIDGE} --categorical arm,site --baseline Oslo", "NAME=LABEL"),
        (f"{RIDGE} --categorical arm,site,score", "is the target"),
        (f"{RIDGE} --categorical arm,site,cured", "both --categorical and --drop"),
        (f"{RIDGE} --categorical arm,site --by site", "'site' is named in two options"),
        ("ridge more.csv --target price --categorical city", "holds only 'Oslo'"),
        ("ridge houses.csv --target price --by age", "where age is"),
        ("coin --heads 1 --tails 1 --by site", "no file"),
        ("coin --heads 1 --tails 1 --sensitivity heads=1,2", "out of prior"),
        ("coin --heads 1 --tails 1 --sensitivity prior=1,2", "semicolons"),
        ("ridge houses.csv --target price --sensitivity prior-sd=1,-1", "prior-sd=-1"),
    ],
)  # fmt: skip
def test_a_mistake_is_named(run, line, message):
    trial(2).assign(site=["Oslo", "Rome"]).to_csv("new.csv", index=False)
    done = run(f"exact {line}")
    assert (done.status, done.out) == (2, "")
    assert message in done.err


@pytest.mark.slow
@pytest.mark.parametrize("by", ["--categorical site", "--by site"])
def test_the_report_has_the_predictions_and_the_curve(run, tmp_path, by):
    options = "--categorical arm --predict trial.csv --sensitivity prior-sd=0.1,1 --level 1e-4"
    found = run(f"check {RIDGE} {by} {options} --seed 1 --out report --json").json
    assert found["verdict"] == "pass"
    page = (tmp_path / "report/README.md").read_text()
    assert f"{found['predictions'][-1]['mean']:.6g}" in page
    figures = [*(tmp_path / "report").glob("sensitivity*.png")]
    assert len(figures) == len(found["groups"] or [found])
    assert all(figure.name in page for figure in figures)
    assert "Predictions of score" in run("report report").out
    if found["groups"]:
        assert tb.load("report", "site = Oslo").level == pytest.approx(1e-4 / 3)

"""What a reader meets on a page, and in which order."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import signal, stats

import twinbayes as tb
from twinbayes._check.report.order import order_of
from twinbayes._check.report.ranks import rank_curves
from twinbayes._records import render
from twinbayes._records.blocks import (
    Banner,
    Figure,
    Heading,
    ModelStatement,
    Tabular,
    Text,
    to_error,
)
from twinbayes._records.glossary import explained
from twinbayes.reports import Study, figure, store
from twinbayes.reports.document import Document

COIN = tb.cases.coin(65, 35)


def exact_draws(model, *, draws, chains, seed, **_):
    return COIN.exact.draw((chains, draws), seed)


def shifted_draws(model, **options):
    return {"theta": exact_draws(model, **options)["theta"] + 0.03}


@pytest.fixture(scope="module")
def result():
    return tb.check(COIN, sampler=exact_draws, level=0.002, seed=1)


@pytest.fixture(scope="module")
def report(result):
    return Document.of(result, extra=[Heading("Predictions"), Text("Heads.")])


def kinds(report):
    return [type(block) for block in report.blocks if not getattr(block, "note", False)]


def test_a_check_opens_with_the_question_the_verdict_the_picture_and_the_model(report):
    assert kinds(report)[:5] == [Text, Banner, Figure, Heading, ModelStatement]
    assert "?" in report.blocks[0].text
    assert Heading("Predictions") in report.blocks


def test_the_model_is_shown_in_both_forms_with_no_network(report):
    html, markdown = (f(report.title, report.blocks) for f in (render.as_html, render.as_markdown))
    assert "<mfrac>" in html
    assert not re.search(r"https?:|<script|url\(", html)
    assert "Beta(66,36)" in re.sub(r"<[^>]*>", "", html)
    assert r"\mathrm{Beta}(66, 36)" in markdown
    assert 'pm.Beta("theta"' in markdown


def test_a_loaded_result_keeps_its_model(report, tmp_path):
    loaded = tb.load(store.save_report(report, tmp_path))
    assert (loaded.exposition, loaded.source) == (COIN.exposition, "twin")


def test_the_rank_plot_states_the_verdicts_level(report):
    (rank,) = (x for x in report.blocks if isinstance(x, Figure) and x.file == "rank.png")
    assert "0.002" in rank.caption


def test_each_term_is_explained_once_where_it_first_appears():
    page = explained([Text("Nothing."), Text("An ESS of 3."), Text("ESS, R-hat and 2 nats.")])
    notes = [block.text.split()[0] if block.note else None for block in page]
    assert notes == [None, None, "ESS,", None, "R-hat", "Nats"]


@pytest.mark.parametrize(
    ("value", "se", "shown"),
    [
        (0.6470588, 0.00123, "0.6471"),
        (0.6470588, 0.00999, "0.647"),
        (-0.00042, 0.5, "0.00"),
        (123456.7, 2345, "123500"),
        (1.23456e-9, 2e-12, "1.2346e-09"),
        (1.5e12, 3e9, "1.5000e+12"),
        (1 / 3, 1e-30, "0.333333333333333"),
        (0.25, 0, "0.25"),
        (np.nan, 1, ""),
    ],
)
def test_a_value_has_the_digits_that_its_error_supports(value, se, shown):
    assert to_error(value, se) == shown


def test_a_table_is_rounded_on_the_page_and_whole_in_the_summary(tmp_path):
    study = Study(draft=True)
    frame = pd.DataFrame({"mean": [1 / 3], "se": [0.01234], "share": [2 / 3], "n": [7]})
    study.table(frame, "Means", errors={"mean": "se"}, formats=".1%")
    store.save_report(study.report("Title"), tmp_path)
    page = json.loads((tmp_path / "summary.json").read_text())["page"]
    (table,) = (block for block in page if block["kind"] == "table")
    assert table["rows"] == [["0.333", "0.012", "66.7%", "7"]]
    assert table["values"] == [[1 / 3, 0.01234, 2 / 3, 7]]
    with pytest.raises(tb.InputError, match="no column 'sd'"):
        study.table(frame, "Means", errors={"mean": "sd"})


def test_an_experiment_opens_with_its_chosen_figure_and_shows_each_kind_of_model_once():
    study = Study(draft=True)
    for title, case in {"One": COIN, "Two": tb.cases.coin(64, 34, prior=(2, 2))}.items():
        study.check(title, case, sampler=exact_draws, draws=200)
    for name in ("first", "second"):
        study.section(name)
        study.figure(name, figure()[0], "A caption.", opening=name == "second")
    study.claim("It holds.", holds=True)
    report = study.report("Title", "Why?")
    assert kinds(report)[:3] == [Text, Banner, Figure]
    assert report.blocks[2].file == "second.png"
    assert kinds(report).count(ModelStatement) == 1
    assert kinds(report).index(ModelStatement) < kinds(report).index(Tabular)
    assert Heading("second") not in report.blocks


@pytest.mark.parametrize(
    ("sampler", "expect", "verdict"),
    [
        (shifted_draws, "fail", "pass"),
        (shifted_draws, "pass", "fail"),
        (exact_draws, ("fail", "inconclusive"), "fail"),
    ],
)
def test_a_check_can_be_meant_to_fail(sampler, expect, verdict, tmp_path):
    study = Study(draft=True)
    study.check("Coin", COIN, sampler=sampler, expect=expect)
    saved = store.load_report(store.save_report(study.report("Title"), tmp_path))
    assert (saved.verdict, saved.as_expected) == (verdict, [verdict == "pass"])


def test_a_large_model_shows_its_worst_elements_and_stays_small(tmp_path):
    rng = np.random.default_rng(1)
    marginals = {"a": stats.norm(np.zeros(150), 1), "b": stats.norm(np.zeros(100), 1)}
    reference = tb.Reference(marginals, tb.Estimate(0.0, 1e-3, "a test"), source="density")
    draws = {name: rng.normal(size=(2, 300, x.mean().size)) for name, x in marginals.items()}
    draws["b"][..., 77] += 1
    result = tb.compare(reference, draws)
    assert order_of(result).rest[0] == "b[77]"
    page = (result.save(tmp_path) / "README.md").read_text("utf-8")
    assert "cannot find a wrong model" in page
    assert re.findall(r"^\| (\w)\\\[(\d+)", page, re.M)[0] == ("b", "77")
    assert (tmp_path / "report.html").stat().st_size < 200_000
    assert len(tb.load(tmp_path).table) == 1000


@pytest.mark.slow
def test_a_model_of_ones_own_is_shown_beside_the_one_that_the_reference_solves():
    with pm.Model() as model:
        pm.Binomial("heads", 100, pm.Uniform("theta"), observed=65)
    result = tb.check(COIN, model=model, sampler=exact_draws, seed=1)
    own, theirs = (
        x.exposition for x in Document.of(result).blocks if isinstance(x, ModelStatement)
    )
    assert "Uniform" in own.model[0].formula
    assert (theirs.derivation, theirs.source) == (COIN.exposition.derivation, "")


def leaves_the_band(draws, level):
    _, excess, band = rank_curves(draws, level)
    return np.any(np.abs(excess) > band)


@pytest.mark.slow
def test_the_rank_band_keeps_its_level_on_correlated_chains_and_shows_a_stray_one():
    rng, runs, level = np.random.default_rng(1), 150, 0.1
    chains = signal.lfilter([0.6], [1, -0.8], rng.normal(size=(runs, 4, 1100)))[..., 100:]
    alarms = sum(leaves_the_band(draws, level) for draws in chains)
    assert stats.binom.sf(alarms - 1, runs, level) > 1e-4
    assert leaves_the_band(chains[0] + [[1], [0], [0], [0]], 1e-3)
    assert np.all(rank_curves(chains[0], 1e-3).band >= rank_curves(chains[0], level).band)


@pytest.fixture(scope="module")
def hierarchy():
    """Draws in which one of 200 effects is far off."""
    rng, shapes = np.random.default_rng(1), {"effect": (200,), "mu": (), "b[0]": (2,)}
    marginals = {name: stats.norm(np.zeros(shape), 1) for name, shape in shapes.items()}
    draws = {name: rng.normal(size=(2, 300, *shape)) for name, shape in shapes.items()}
    draws["effect"][..., 77] += 1
    return tb.compare(tb.Reference(marginals, tb.Estimate(0.0), source="density"), draws)


def tables(page):
    return [[row[0] for row in x.rows if row[0]] for x in page if isinstance(x, Tabular)]


def test_the_small_variables_lead_and_the_worst_of_the_rest_follow(hierarchy):
    main, others, *_ = tables(hierarchy._blocks())
    assert (main, others[0]) == (["mu", "b[0][0]", "b[0][1]"], "effect[77]")
    assert "identity" not in str(hierarchy)


def test_var_names_lead_and_a_long_table_is_folded(hierarchy, tmp_path):
    folder = hierarchy.save(tmp_path, var_names=["effect[3]", "b[0]"])
    main, others, *_ = tables(store.load_report(folder).blocks)
    assert (main, others[0]) == (["effect[3]", "b[0][0]", "b[0][1]"], "effect[77]")
    assert tables(tb.load(folder)._blocks())[0] == main
    for file in ("README.md", "report.html"):
        assert "<summary>176 more rows</summary>" in (folder / file).read_text("utf-8")
    with pytest.raises(tb.InputError, match="var_names holds 'nu'"):
        hierarchy.save(tmp_path, var_names="nu")


def test_a_repeated_variable_is_shown_only_where_the_verdict_names_it(hierarchy):
    _, others, *_ = tables(replace(hierarchy, repeated=("effect",))._blocks())
    assert others == ["effect[77]"]

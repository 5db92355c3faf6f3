import json
import re
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from markdown_it import MarkdownIt
from scipy import stats

import twinbayes as tb

SAVED = Path(__file__).parents[1] / "data" / "formats"
LABELS = ["<script>alert(1)</script>", "a|b [red]", "$x$ $\\nosuch$", "a/b `c` *d*"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def result():
    return tb.check(tb.cases.categorical(dict(zip(LABELS, [12, 7, 0, 3], strict=True))), seed=1)


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("report"))


def test_a_result_comes_back_whole(result, folder):
    loaded = tb.load(folder)
    assert loaded.summary() == result.summary()
    assert loaded.log_evidence == result.log_evidence
    assert np.array_equal(loaded.draws["theta"], result.draws["theta"])


def test_arviz_opens_the_draws_with_their_labels(folder):
    tree = az.from_netcdf(folder / "draws.nc")
    assert list(tree.posterior.theta_dim_0.values) == LABELS
    assert {"sample_stats", "observed_data", "posterior_predictive"} <= set(tree.children)


def test_the_stored_exact_density_is_the_references(result, folder):
    x, density = tb.load(folder).idata["exact"]["theta"].values[..., 0]
    assert density == pytest.approx(stats.beta(13, 13).pdf(x), rel=0.01)


def test_the_summary_says_how_to_repeat_the_run(folder):
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["format_version"], summary["seed"]) == (1, 1)
    assert {"twinbayes", "pymc", "nutpie"} <= set(summary["versions"])


def test_the_report_has_its_figures_and_the_html_needs_no_other_file(folder):
    figures = re.findall(r"^!\[.*\]\((.*)\)$", (folder / "README.md").read_text("utf-8"), re.M)
    assert figures == ["posterior.png", "trace.png", "rank.png", "predictive.png"]
    assert all((folder / name).read_bytes().startswith(b"\x89PNG") for name in figures)
    links = re.findall(r'(?:src|href)="(.{5})', (folder / "report.html").read_text("utf-8"))
    assert links == ["data:"] * 5


@pytest.mark.parametrize("form", ["html", "markdown", "notebook"])
def test_labels_stay_text(result, folder, form):
    html = {
        "html": (folder / "report.html").read_text("utf-8"),
        "markdown": MarkdownIt().enable("table").render((folder / "README.md").read_text("utf-8")),
        "notebook": result._repr_html_(),
    }[form]
    page = Page(html)
    assert "script" not in page.tags
    assert {f"theta[{label}]" for label in LABELS} <= set(page.texts)


def test_a_terminal_shows_labels_as_text_and_cannot_be_steered(result):
    assert str(result).startswith("PASS")
    assert all(f"theta[{label}]" in str(result) for label in LABELS[1:])
    assert "\x1b" not in str(replace(result, description="\x1b[2J"))


def test_constant_chains_and_bad_draws_can_be_saved(tmp_path):
    sharp = tb.cases.number_game([2], space={"two": [2], "odd": [1, 3]}).exact
    coin = tb.cases.coin(1, 1).exact
    for exact, draws in (
        (sharp, sharp.draw((4, 200), 1)),
        (coin, {"theta": np.full((4, 200), 0.5)}),
        (coin, {"theta": np.full((4, 200), np.nan)}),
    ):
        result = tb.compare(exact, draws)
        assert tb.load(result.save(tmp_path)).summary() == result.summary()


def test_format_version_1_opens_and_can_be_drawn_again(tmp_path):
    result = tb.load(SAVED / "report-1")
    assert (result.verdict, result.seed) == ("inconclusive", 1)
    assert result.draws["theta"].shape == (4, 400)
    assert result.exact_log_evidence.value == pytest.approx(-4.615120516841)
    assert result.exact_log_evidence.data.matches(tb.cases.coin(65, 35).exact.log_evidence.data)
    assert (result.save(tmp_path) / "posterior.png").exists()


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("summary.json", '{"format_version": 99}', "upgrade twinbayes"),
        ("summary.json", '{"format_version": 1', "damaged"),
        ("summary.json", None, "Could not read"),
        ("draws.nc", "text", "missing or damaged"),
        ("draws.nc", None, "missing or damaged"),
    ],
)
def test_a_folder_that_cannot_be_opened_says_why(tmp_path, file, content, message):
    path = shutil.copytree(SAVED / "report-1", tmp_path / "copy") / file
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(tb.InputError, match=message):
        tb.load(path.parent)


def test_another_runs_draws_are_refused(tmp_path):
    exact, other = tb.cases.coin(65, 35).exact, tb.cases.coin(60, 40).exact
    draws = exact.draw((4, 400), 1)
    ours = tb.compare(exact, draws).save(tmp_path / "ours")
    old = shutil.copytree(SAVED / "report-1", tmp_path / "old")
    same_draws = tb.compare(other, draws).save(tmp_path / "another reference")
    shutil.copy(ours / "draws.nc", old)
    for folder, source in ((old, None), (ours, same_draws), (ours, SAVED / "report-1")):
        if source:
            shutil.copy(source / "draws.nc", folder)
        with pytest.raises(tb.InputError, match="another run's"):
            tb.load(folder)


def test_discrete_draws_are_known_by_their_table_where_there_is_no_digest(tmp_path):
    exact = tb.cases.number_game([16]).exact
    folders = [tb.compare(exact, exact.draw((4, 200), i)).save(tmp_path / f"{i}") for i in (1, 2)]
    path = folders[0] / "summary.json"
    path.write_text(re.sub(r'"draws_digest": "\w+",', "", path.read_text()))
    assert tb.load(folders[0]).draws["h"].shape == (4, 200)
    shutil.copy(folders[1] / "draws.nc", folders[0])
    with pytest.raises(tb.InputError, match="another run's"):
        tb.load(folders[0])


def test_a_check_whose_labels_netcdf_refuses_is_saved(tmp_path):
    exact = tb.cases.categorical([3, 4, 5]).exact
    days = pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo")
    values = exact.draw((2, 100), 1)["theta"]
    variables = {"theta": (["chain", "draw", "day"], values), "v": (["km/h"], [1, 2])}
    result = tb.compare(exact, xr.Dataset(variables, {"day": days}))
    posterior = tb.load(result.save(tmp_path)).idata["posterior"]
    assert posterior.indexes["day"].equals(days)
    assert posterior["v"].dims == result.idata["posterior"]["v"].dims


def test_the_summary_has_only_gained_keys(folder):
    def paths(value, at=()):
        if isinstance(value, dict):
            return {path for key, x in value.items() for path in paths(x, (*at, key))} | {at}
        if isinstance(value, list):
            return {path for x in value for path in paths(x, at)} | {at}
        return {at}

    old, new = (json.loads((x / "summary.json").read_text()) for x in (SAVED / "report-1", folder))
    assert {path for path in paths(old) - paths(new) if "diagnostics" not in path[2:]} == set()
    assert {block["kind"] for block in new["page"]} <= {"heading", "claim"} | {
        block["kind"] for block in old["page"]
    }

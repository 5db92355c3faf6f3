"""Programs written against a release keep working: the public surface may only grow."""

import inspect
import json
import pkgutil
import re
from pathlib import Path

import pytest
import surface

from twinbayes._studies.catalogue import EXPERIMENTS

ROOT = Path(__file__).parents[1]
WHOLLY_PUBLIC = [
    f"twinbayes{name}" for name in ("", ".cases", ".priors", ".reports", ".sampling", ".testing")
]
RELEASES = {
    path.stem: json.loads(path.read_text(encoding="utf-8"))
    for path in sorted((Path(__file__).parent / "data" / "releases").glob("*.json"))
}

# Each of these has its upgrade step in CHANGELOG.md.
BROKEN_ON_PURPOSE = {
    "Result: save: directory is gone",
    "Result: save: folder is new and required",
    "Calibration: save: directory is gone",
    "Calibration: save: path is new and required",
    "Audit: blocks is gone",
    "leave_one_out: case is gone",
    "leave_one_out: model is new and required",
    "cross_validate: case is gone",
    "cross_validate: model is new and required",
}


def broken_calls(released, now):
    """The parameters for which a call that was right would now fail, or mean something else."""
    old, new = ([text.split(" ", 2) for text in texts] for texts in (released, now))
    today = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        if name not in today:
            yield f"{name} is gone"
            continue
        new_place, new_kind, new_default = today.pop(name)
        if kind.startswith("POSITIONAL") and (new_place, new_kind) != (place, kind):
            yield f"{name} has moved"
        if default not in ("required", new_default):
            yield f"{name} has another default"
    for name, (_, kind, default) in today.items():
        if default == "required" and not kind.startswith("VAR"):
            yield f"{name} is new and required"


def breaks(released, now):
    """What is missing from, or changed in, a mapping of names to their descriptions."""
    for name, old in released.items():
        if name not in now:
            yield f"{name} is gone"
            continue
        found = [
            *broken_calls(old.get("parameters", ()), now[name].get("parameters", ())),
            *breaks(old.get("members", {}), now[name].get("members", {})),
        ]
        yield from (f"{name}: {text}" for text in found)


@pytest.mark.parametrize(
    ("release", "name"),
    [(key, name) for key, found in RELEASES.items() for name in found["modules"]],
)
def test_a_released_module_keeps_its_names_and_arguments(release, name):
    found = breaks(RELEASES[release]["modules"][name], surface.of_module(name))
    assert set(found) - BROKEN_ON_PURPOSE == set()


@pytest.mark.parametrize("name", surface.PUBLIC)
def test_every_listed_name_exists_and_a_package_exports_no_other(name):
    module, listed = pkgutil.resolve_name(name), surface.of_module(name)
    if name in WHOLLY_PUBLIC:
        exported = {x for x in module.__all__ if not inspect.ismodule(getattr(module, x))}
        assert exported == listed.keys()


def test_of_an_experiment_only_run_is_public():
    listed = {name: x for name, x in surface.PUBLIC.items() if ".experiments." in name}
    assert listed == {f"twinbayes.experiments.{name}": ["run"] for name in EXPERIMENTS}


def test_the_manual_uses_nothing_that_is_not_listed():
    public = {f"{module}.{x}" for module, names in surface.PUBLIC.items() for x in names}
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    used = set()
    for text in (page.read_text(encoding="utf-8") for page in pages):
        used |= {f"twinbayes{path}" for path in re.findall(r"\btb((?:\.\w+)+)", text)}
        for module, names in re.findall(r"^from (twinbayes\S*) import (.+)", text, re.M):
            used |= {f"{module}.{name}" for name in names.split(", ")}

    def listed(path):  # as a name, as a member of one, or as a module that holds one
        return any(f"{path}.".startswith(f"{x}.") or x.startswith(f"{path}.") for x in public)

    assert "twinbayes.check" in used
    assert sorted(path for path in used if not listed(path)) == []


@pytest.mark.parametrize("release", RELEASES)
def test_the_released_commands_keep_their_flags(release):
    now = surface.commands()
    for command, flags in RELEASES[release]["commands"].items():
        for flag, default in flags.items():
            assert default in ("required", now[command][flag]), (command, flag)
        added = {flag: default for flag, default in now[command].items() if flag not in flags}
        assert "required" not in added.values(), command


@pytest.mark.parametrize(
    ("changed", "complaint"),
    [
        (lambda x, *, seed=1: 0, "y is gone"),
        (lambda y, x, *, seed=1: 0, "x has moved"),
        (lambda x, y, *, seed=2: 0, "seed has another default"),
        (lambda x, y, *, level, seed=1: 0, "level is new and required"),
    ],
)
def test_a_break_is_noticed(changed, complaint):
    released = {"f": surface.describe(lambda x, y, *, seed=1: 0)}
    assert f"f: {complaint}" in breaks(released, {"f": surface.describe(changed)})


def test_growth_is_no_break():
    released = {"f": surface.describe(lambda x, y, *, seed=1: 0)}
    grown = {"f": surface.describe(lambda x, y=0, z=0, *, level=0, seed=1: 0), "g": {}}
    assert list(breaks(released, grown)) == []

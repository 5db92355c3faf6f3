"""docs/api is what the docstrings say today, and leaves out nothing that is public."""

import re

import api_reference
import pytest
import surface


@pytest.fixture(scope="module")
def pages():
    return api_reference.pages()


def test_it_is_current(pages):
    saved = {x.name: x.read_text(encoding="utf-8") for x in api_reference.FOLDER.glob("*.md")}
    stale = sorted(name for name in saved | pages if saved.get(name) != pages.get(name))
    assert not stale, "Run `make api`."


def test_it_has_every_name_that_importing_the_package_finds(pages):
    """The reference reads the source, and ``surface`` imports it."""
    headed = [re.split(r"^#+ `([\w.]+)`$", text, flags=re.M) for text in pages.values()]
    entries = {name: text for x in headed for name, text in zip(x[1::2], x[2::2], strict=True)}
    missing = []
    for module in surface.PUBLIC:
        for name, described in surface.of_module(module).items():
            full = f"{module}.{name}"
            if full not in entries:
                missing.append(full)
            elif not entries[full].lstrip().startswith("The same as"):
                missing += [
                    f"{full}.{member}"
                    for member in described.get("members", ())
                    if f"{full}.{member}" not in entries and f"    {member}" not in entries[full]
                ]
    assert missing == []


def test_a_docstring_becomes_markdown():
    docstring = (
        "Add ``x``.\n\nParameters\n----------\nx, y\n    Two\n    numbers.\nz\n    Another.\n\n"
        "Examples\n--------\n>>> add(1, 2)\n3"
    )
    assert api_reference.markdown(docstring) == (
        "Add `x`.\n\n**Parameters**\n\n- `x, y`: Two numbers.\n- `z`: Another.\n\n"
        "**Examples**\n\n```pycon\n>>> add(1, 2)\n3\n```"
    )

"""Write docs/api from the docstrings: ``make api``. It reads the source and imports none of it.

The public names are those of ``public.toml``.
"""

import ast
import re
import textwrap
import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "docs" / "api"
BESIDE_THE_PACKAGE = ("analytic", "models", "experiments")
PUBLIC = tomllib.loads((ROOT / "tools" / "public.toml").read_text(encoding="utf-8"))
LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns", "See Also")
NOTICE = "<!-- Made from the docstrings by `make api`. Edit those, and not this file. -->"


class Definition(NamedTuple):
    """A statement of a module; or with no statement, the module itself."""

    module: str
    node: ast.stmt | None = None


def pages() -> dict[str, str]:
    """The text of each file of the reference."""
    packages = list(dict.fromkeys(".".join(x.split(".")[:2]) for x in PUBLIC))
    shown: dict[Definition, str] = {}
    found = {_page(x): [f"# `{x}`", NOTICE, *_module(x, shown)] for x in packages}
    rows = [f"| [`{x}`]({_page(x)}) | {_summary(_tree(x))} |" for x in packages]
    table = "\n".join(["| Package | Holds |", "|---|---|", *rows])
    found["README.md"] = ["# API reference", NOTICE, table]
    return {name: "\n\n".join(filter(None, blocks)) + "\n" for name, blocks in found.items()}


def public(module: str) -> dict[str, Definition]:
    """Each public name of a module, and where it is defined."""
    below = [x.removeprefix(f"{module}.") for x in PUBLIC if x.startswith(f"{module}.")]
    children = {x: Definition(f"{module}.{x}") for x in (x.partition(".")[0] for x in below)}
    return {name: _find(module, name) for name in PUBLIC.get(module, ())} | children


def markdown(docstring: str | None) -> str:
    """A NumPy-style docstring as Markdown."""
    lead, *rest = re.split(
        r"^(\w[\w ]*)\n-{3,}\n", (docstring or "").replace("``", "`"), flags=re.M
    )
    blocks = [_prose(lead)]
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        blocks += [f"**{title}**", _list(body) if title in LISTS else _prose(body)]
    return "\n\n".join(blocks).strip()


def _prose(text: str) -> str:
    fenced = re.sub(r"^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", text.strip("\n"), flags=re.M)
    return re.sub(r"::$", ":", fenced, flags=re.M)


def _list(text: str) -> str:
    """Each term with its indented description becomes an item. Other text stays as it is."""

    def item(match: re.Match[str]) -> str:
        return f"- `{match[1].replace('`', '')}`: {' '.join(match[2].split())}"

    return _prose(re.sub(r"^([^\s>].*)((?:\n+ +.+)+)", item, text, flags=re.M))


def _module(module: str, shown: dict[Definition, str], depth: int = 2) -> Iterator[str]:
    """A module's blocks. What was ``shown`` already, under another name, gets a link."""
    yield markdown(ast.get_docstring(_tree(module)))
    names = public(module)
    if depth == 2:
        yield " · ".join(f"[`{name}`]({_link(f'{module}.{name}')})" for name in names)
    for name, found in names.items():
        full = f"{module}.{name}"
        yield f"{'#' * depth} `{full}`"
        if found.node is None and module == "twinbayes":
            link = _page(full) if found.module == full else _link(found.module)
            yield f"{_summary(_tree(found.module))} See [`{found.module}`]({link})."
        elif found.node is None:
            yield from _module(found.module, shown, depth + 1)
        elif found in shown:
            yield f"The same as {shown[found]}."
        else:
            shown[found] = f"[`{full}`]({_link(full)})"
            yield from _entry(found, full, depth)


def _entry(found: Definition, full: str, depth: int) -> Iterator[str]:
    yield f"```py\n{_signature(found)}\n```"
    if isinstance(found.node, ast.FunctionDef | ast.ClassDef):
        yield markdown(ast.get_docstring(found.node))
    if isinstance(found.node, ast.ClassDef):
        for name, member in _members(found).items():
            if isinstance(member.node, ast.FunctionDef) and not name.startswith("_"):
                yield f"{'#' * (depth + 1)} `{full}.{name}`"
                yield from _entry(member, f"{full}.{name}", depth + 1)


def _signature(found: Definition) -> str:
    """A definition as it is written, without its body. A class keeps its fields and constructor."""
    node, lines = found.node, _source(found.module).splitlines()
    if not isinstance(node, ast.FunctionDef | ast.ClassDef):
        return textwrap.dedent("\n".join(lines[node.lineno - 1 : node.end_lineno]))
    start = min(x.lineno for x in [node, *node.decorator_list])
    body = min(x.lineno for x in [node.body[0], *getattr(node.body[0], "decorator_list", ())])
    head = textwrap.dedent("\n".join(lines[start - 1 : max(body - 1, node.lineno)]))
    head = re.sub(r"\s*# (type: ignore|noqa).*|^\s*#.*", "", head, flags=re.M).rstrip()
    if isinstance(node, ast.FunctionDef):
        return head.removesuffix(" ...").removesuffix(":")
    parts = [
        textwrap.indent(_signature(member), "    ")
        for name, member in _members(found).items()
        if name in ("__init__", "__call__")
        or not (name.startswith("_") or isinstance(member.node, ast.FunctionDef))
    ]
    return "\n".join([head, *parts]) if parts else head.removesuffix(":")


def _members(found: Definition) -> dict[str, Definition]:
    """Those of a class, with what it inherits from other classes of ours."""
    members = {}
    for base in found.node.bases:
        parent = _find(found.module, ast.unparse(base))
        if isinstance(parent.node, ast.ClassDef):
            members |= _members(parent)
    own = _names(found.node.body)
    return members | {name: Definition(found.module, node) for name, node in own.items()}


def _find(module: str, name: str) -> Definition:
    """Follow a name's imports to its definition."""
    node = _bound(module).get(name) if module.startswith("twinbayes") else None
    if node is not None and not isinstance(node, ast.ImportFrom):
        return Definition(module, node)
    if node is None or _origin(module, node) == module:
        return Definition(f"{module}.{name}")
    original = next(x.name for x in node.names if (x.asname or x.name) == name)
    return _find(_origin(module, node), original)


def _origin(module: str, node: ast.ImportFrom) -> str:
    return resolve_name("." * node.level + (node.module or ""), module)


@cache
def _bound(module: str) -> dict[str, ast.stmt]:
    stub = _path(module).with_suffix(".pyi")
    return _names((ast.parse(stub.read_bytes()) if stub.exists() else _tree(module)).body)


def _names(body: list[ast.stmt]) -> dict[str, ast.stmt]:
    """The statement that binds each name."""
    names: dict[str, ast.stmt] = {}
    for node in body:
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                names[name] = node
            case ast.ImportFrom(names=aliases):
                names |= {x.asname or x.name: node for x in aliases}
            case ast.AnnAssign(target=ast.Name(id=name)) | ast.TypeAlias(name=ast.Name(id=name)):
                names[name] = node
            case ast.Assign(targets=[target]):
                targets = getattr(target, "elts", [target])
                names |= {x.id: node for x in targets if isinstance(x, ast.Name)}
    return names


def _path(module: str) -> Path:
    parts = module.split(".")
    if len(parts) == 2 and parts[1] in _bound("twinbayes"):  # tb.penalties lives elsewhere
        parts = _find(*parts).module.split(".")
    path = ROOT.joinpath(*(parts[1:] if parts[1:] and parts[1] in BESIDE_THE_PACKAGE else parts))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _source(module: str) -> str:
    return _path(module).read_text(encoding="utf-8")


@cache
def _tree(module: str) -> ast.Module:
    return ast.parse(_source(module))


def _summary(tree: ast.Module) -> str:
    return markdown(ast.get_docstring(tree)).partition("\n")[0]


def _page(module: str) -> str:
    return f"{module.split('.')[:2][-1]}.md"


def _link(full: str) -> str:
    """GitHub's anchors ignore case, and number a repeat, as of ``Reference`` and ``reference``."""
    module, _, name = full.rpartition(".")
    repeat = [x for x in public(module) if x.lower() == name.lower()].index(name)
    return f"{_page(module)}#{full.replace('.', '').lower()}{f'-{repeat}' if repeat else ''}"


if __name__ == "__main__":
    made = pages()
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.glob("*.md"):
        old.unlink()
    for name, text in made.items():
        (FOLDER / name).write_text(text, encoding="utf-8")

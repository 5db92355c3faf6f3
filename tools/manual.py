"""MkDocs hooks that make the site out of the repository as it is.

Every file keeps its path from the repository's root, so that a relative link means the same on the
site and in a repository browser. The API pages are those of ``public.toml``.
"""

import posixpath
import re
import tomllib
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page
from pymdownx.slugs import slugify

from twinbayes._records.typeset import mathml

ROOT = Path(__file__).resolve().parents[1]
PUBLIC = tomllib.loads((ROOT / "tools" / "public.toml").read_text(encoding="utf-8"))
CONTENTS = ("README.md", "CHANGELOG.md", "docs/**/*.*", "results/**/*.md", "results/**/*.png")
API = "docs/reference/api.md"
GALLERY = "results/README.md"


class SourcePage(File):
    """A source file that a page links to, shown as a page of highlighted code."""

    def is_documentation_page(self) -> bool:
        return True


def on_config(config: MkDocsConfig) -> None:
    formula = {"name": "math", "class": "formula", "format": _formula}
    config.mdx_configs["pymdownx.superfences"] = {"custom_fences": [formula]}
    config.mdx_configs["toc"]["slugify"] = slugify(case="lower")  # as GitHub makes anchors
    reports = [{_title(path): path} for path in _reports()]
    _expand(config.nav, GALLERY, reports)
    _expand(config.nav, API, [{package: _api_path(package)} for package in _packages()])


def on_files(files: Files, config: MkDocsConfig) -> Files:
    paths = [x.relative_to(ROOT).as_posix() for each in CONTENTS for x in sorted(ROOT.glob(each))]
    ours = [File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths]
    sources = {x for path in paths if path.endswith(".md") for x in _linked_sources(path)}
    ours += [_source_page(path, config) for path in sorted(sources)]
    ours += [File.generated(config, _api_path(x), content=_api_page(x)) for x in _packages()]
    return Files([*(file for file in files if file.src_dir != config.docs_dir), *ours])


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if page.file.src_uri == GALLERY:
        cards = "\n".join(_card(path) for path in _reports())
        grid = f'<div class="grid cards" markdown>\n\n{cards}\n\n</div>\n\n'
        return markdown.replace("**Every verdict**", f"{grid}**Every verdict**")
    if page.file.src_uri == API:
        links = (f"- [`{package}`](api/{package}.md)" for package in _packages())
        return "\n".join([markdown, "## Packages", "", *links])
    # GitHub needs a bar in a table's code to be escaped, and Python-Markdown would show the escape.
    markdown = re.sub(r"`[^`\n]*`", lambda code: code[0].replace("\\|", "|"), markdown)
    return markdown.replace("<details>", "<details markdown>")


def _expand(nav: list, path: str, pages: list[dict[str, str]]) -> None:
    """Make the navigation's entry for ``path`` a section, with ``pages`` after it."""
    for entry in (x for x in nav if isinstance(x, dict)):
        for title, target in entry.items():
            if target == path:
                entry[title] = [path, *pages]
            elif isinstance(target, list):
                _expand(target, path, pages)


def _formula(source: str, *_: object, **__: object) -> str:
    """MathML, which a browser typesets with no script or font from elsewhere."""
    body = re.sub(r"\\(begin|end)\{aligned\}", "", source)
    rows = [" ".join(row.split()) for row in body.split("\\\\\n")]
    rows = [row.lstrip("&").replace("&&", r"\qquad") for row in rows]
    lines = "".join(f"<div>{mathml(row)}</div>" for row in rows if row)
    return f'<div class="formula">{lines}</div>'


def _text(path: str) -> str:
    return (ROOT / path).read_text(encoding="utf-8")


def _title(path: str) -> str:
    return _text(path).partition("\n")[0].removeprefix("# ")


def _reports() -> list[str]:
    return [f"results/{x}" for x in re.findall(r"\]\((\w+/README\.md)\)", _text(GALLERY))]


def _card(path: str) -> str:
    folder = Path(path).parent.name
    pictures = re.findall(r"\]\(([\w-]+\.png)\)", _text(path))[:1]
    shown = "".join(f"![]({folder}/{picture})" for picture in pictures)
    return f"- [{shown} {_title(path)}]({folder}/README.md)"


def _linked_sources(page: str) -> list[str]:
    links = re.findall(r"\]\(([\w./-]+\.(?:py|toml))\)", _text(page))
    paths = [posixpath.normpath(posixpath.join(posixpath.dirname(page), x)) for x in links]
    return [path for path in paths if (ROOT / path).is_file()]  # MkDocs reports the others


def _source_page(path: str, config: MkDocsConfig) -> File:
    fence = f"````{Path(path).suffix[1:]}\n{_text(path)}````"
    text = f"---\nsearch:\n  exclude: true\n---\n# `{path}`\n\n{fence}\n"
    return SourcePage.generated(config, path, content=text, inclusion=InclusionLevel.NOT_IN_NAV)


def _package(module: str) -> str:
    return ".".join(module.split(".")[:2])


def _packages() -> list[str]:
    return list(dict.fromkeys(map(_package, PUBLIC)))


def _api_path(package: str) -> str:
    return f"{API.removesuffix('.md')}/{package}.md"


def _api_page(package: str) -> str:
    names = [f"{x}.{name}" for x in PUBLIC if _package(x) == package for name in PUBLIC[x]]
    return "\n\n".join([f"# {package}", *(f"::: {name}" for name in names)])

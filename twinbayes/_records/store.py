"""A record on disk: a header in JSON, and named parts beside it. Nothing is pickled.

A record with a page is a folder. Its header is ``summary.json``, and its parts are files. A record
without one is a NumPy archive, whose entry ``header`` is the JSON and whose parts are arrays.

A key may be added to a header within a format version, and is read with a default where older
files lack it. Any other change takes a new version, a reader for the last one, and a saved sample
in the tests.
"""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from twinbayes._errors import InputError
from twinbayes._records import blocks, publish

MARKDOWN, HTML, SUMMARY = "README.md", "report.html", "summary.json"

# A model stands in the header with its result, and not on the page.
_BLOCKS: dict[str, Any] = {
    "heading": blocks.Heading,
    "text": blocks.Text,
    "claim": blocks.Claim,
    "banner": blocks.Banner,
    "table": blocks.Tabular,
    "figure": blocks.Figure,
}
_KINDS = {block: kind for kind, block in _BLOCKS.items()}


class Contents(NamedTuple):
    """What is to be written. With a ``page``, the header has a title and the parts are bytes."""

    header: Mapping[str, Any]
    page: Sequence[blocks.Block] | None = None
    parts: Mapping[str, Any] = {}


class Saved(NamedTuple):
    """What was found at ``path``. Only an archive has ``arrays``."""

    path: Path
    header: Mapping[str, Any]
    arrays: Mapping[str, Any] = {}

    @property
    def kind(self) -> str:
        """The first files did not state it: they were references and reports of results."""
        return self.header.get("kind", "result" if "page" in self.header else "reference")

    @property
    def page(self) -> list[blocks.Block]:
        """Without its images."""
        return [
            _BLOCKS[block["kind"]](**{name: x for name, x in block.items() if name != "kind"})
            for block in self.header["page"]
        ]

    def require_version(self, latest: int) -> None:
        if (version := self.header["format_version"]) not in range(1, latest + 1):
            raise InputError(
                f"{self.path} has format version {version!r}, and this twinbayes reads up to "
                f"version {latest}; upgrade twinbayes."
            )


def write(path: Path, contents: Contents) -> Path:
    """A failure leaves what was there whole."""
    if contents.page is None:
        publish.publish_file(path, archive(contents))
    else:
        publish.publish(path, _files(contents.header, contents.page) | dict(contents.parts))
    return path


def archive(contents: Contents) -> bytes:
    """The file of a record that has no page."""
    file = io.BytesIO()
    header = json.dumps(contents.header, default=float)
    np.savez(file, header=header, allow_pickle=False, **contents.parts)
    return file.getvalue()


@contextmanager
def opened(path: Path) -> Iterator[Saved]:
    """A header or a part that makes no sense to the code within is reported as damage too."""
    file = path / SUMMARY if path.is_dir() else path
    try:
        if path.is_dir():
            publish.finish(path)
            yield Saved(path, dict(json.loads(file.read_bytes())))
        else:
            with file.open("rb") as stream, np.lib.npyio.NpzFile(stream) as arrays:
                if damaged := zipfile.ZipFile(stream).testzip():
                    raise zipfile.BadZipFile(damaged)
                yield Saved(path, dict(json.loads(arrays["header"].item())), arrays)
    except (InputError, MemoryError):
        raise
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Could not read {file}: {error.strerror}.") from None
    except Exception as error:  # one flipped bit can raise nearly anything in zipfile or NumPy
        raise InputError(f"{file} is damaged, or was not saved by twinbayes ({error!r}).") from None


def _files(header: Mapping[str, Any], page: Sequence[blocks.Block]) -> dict[str, bytes]:
    from twinbayes._records import render  # Jinja and Pygments are slow to import

    stored = [
        {"kind": _KINDS[type(block)]}
        | {name: x for name, x in vars(block).items() if name != "png"}
        for block in page
        if type(block) in _KINDS
    ]
    shown = [*page, *_footer(header)]
    texts = {
        MARKDOWN: render.as_markdown(header["title"], shown),
        HTML: render.as_html(header["title"], shown),
        SUMMARY: json.dumps({**header, "page": stored}, indent=1, allow_nan=False) + "\n",
    }
    images = {block.file: block.png for block in page if isinstance(block, blocks.Figure)}
    return {name: text.encode() for name, text in texts.items()} | images


def _footer(header: Mapping[str, Any]) -> list[blocks.Block]:
    seed = f"Seed {header['seed']}; " if "seed" in header else ""
    libraries = ", ".join(f"{name} {version}" for name, version in header["versions"].items())
    return [blocks.Heading("This run"), blocks.Text(f"{seed}{libraries}.")]

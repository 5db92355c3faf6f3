"""Run the tutorials, and renew their output and pictures: ``make tutorials``.

A ``text`` block that directly follows a ``python`` block holds what that code prints. The pictures
are those that the code saves. Name some pages to renew only those.
"""

import contextlib
import io
import re
import sys
import tempfile
import textwrap
from pathlib import Path

from PIL import Image

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "tutorials"
WIDTH = 100  # that of a printed result; a longer line is folded, as a terminal would fold it
EXAMPLE = re.compile(r"^(```python\n(.*?)^```\n)(\n```text\n.*?^```\n)?", re.M | re.S)


def renew(page: Path) -> None:
    namespace = {"__name__": "tutorial"}

    def run(match: re.Match[str]) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(match[2], page.name, "exec"), namespace)
        lines = printed.getvalue().strip("\n").splitlines()
        output = "\n".join(textwrap.fill(line, WIDTH) for line in lines)
        return f"{match[1]}\n```text\n{output}\n```\n" if match[3] else match[1]

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        page.write_text(EXAMPLE.sub(run, page.read_text(encoding="utf-8")), encoding="utf-8")
        for picture in Path().glob("*.png"):
            # A palette makes the file a third of the size, and a plot needs no more colours.
            small = Image.open(picture).convert("RGB").quantize(128, dither=Image.Dither.NONE)
            small.save(FOLDER / picture.name, optimize=True)


if __name__ == "__main__":
    for page in [FOLDER / f"{name}.md" for name in sys.argv[1:]] or sorted(FOLDER.glob("*.md")):
        renew(page)

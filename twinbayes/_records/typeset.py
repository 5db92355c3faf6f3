"""Formulas, source code and images for a page that loads no script, font or other file."""

import html
import io
from collections.abc import Iterator
from xml.etree import ElementTree

from latex2mathml.converter import convert_to_element
from markupsafe import Markup
from PIL import Image
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from twinbayes._records.escaping import printable

DOTS_PER_INCH = 110

_TIGHT = "|‖/"  # browsers would space these as they do a plus sign
_CLOSING = ")]}|‖!′"


def mathml(latex: str) -> Markup:
    r"""A formula, in pieces between which a narrow page may break the line: at each ``\qquad``."""
    root = convert_to_element(printable(latex))
    for element in root.iter():
        element.text = element.text and html.unescape(element.text)
    for element in root.iter():
        _space_as_tex(element)
    return Markup(" ".join(ElementTree.tostring(piece, "unicode") for piece in _pieces(root[0])))


def highlighted(source: str) -> Markup:
    """Python, in spans that the style sheet colours."""
    return Markup(highlight(source, PythonLexer(), HtmlFormatter(nowrap=True)).rstrip())


def inches(png: bytes) -> float:
    """The width at which a figure was drawn; 0 for a draft's empty one."""
    return Image.open(io.BytesIO(png)).width / DOTS_PER_INCH if png else 0.0


def _pieces(row: ElementTree.Element) -> Iterator[ElementTree.Element]:
    piece = ElementTree.Element("math", displaystyle="true")
    for child in row:
        if child.tag == "mspace" and child.get("width") == "2em":
            yield piece
            piece = ElementTree.Element("math", displaystyle="true")
        else:
            piece.append(child)
    yield piece


def _space_as_tex(row: ElementTree.Element) -> None:
    """Browsers implement only MathML Core, which spaces and slants a few things otherwise."""
    children = list(row)
    for before, child in zip([None, *children], children, strict=False):
        text = child.text or ""
        if text == "~":  # "is distributed as", which is a relation
            child.tag, child.text = "mo", "∼"
        elif child.tag == "mo" and text.isalpha():  # the name of a function or a distribution
            child.tag = "mi"
            child.set("mathvariant", "normal")
        elif child.tag == "mi" and "Α" <= text <= "Ω":
            child.set("mathvariant", "normal")
        elif child.tag == "mo" and text in _TIGHT:
            child.attrib |= {"lspace": "0", "rspace": "0", "stretchy": "false"}
        elif text == "−" and before is not None and before.tag == "mo":
            child.set("form", "infix" if (before.text or "") in _CLOSING else "prefix")

"""Shapes as SVG. Lines and text take the colour of the page's text, and fills are translucent, so
one picture suits a light page and a dark one. It has no styles, ids or scripts that could clash.

Attributes that begin with `data-` are for the explorer, which adds clicks and zoom.
"""

import html
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from tinyiree.errors import Error, Location
from tinyiree.storage.files import write_file

INK = "currentColor"
BLUE, ORANGE, GREY = "#3b8ede", "#e8832a", "#8a8f98"
PALETTE = BLUE, ORANGE, "#35a864", "#b06ad9", "#e0567c", "#1fb0b5", "#c2a715", "#a9785a"
FONT = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
LETTER, LINE = 7.25, 15  # the room for one character of that font, at 12 pixels


@dataclass(frozen=True, repr=False)
class Picture:
    """Shows itself in a notebook. `svg` can go straight into a page."""

    svg: str
    caption: str

    def save(self, path: str | Path) -> None:
        """Writes an SVG file, in black on white."""
        if Path(path).suffix.lower() != ".svg":
            raise Error(f"a picture is saved as SVG, so {path} should end in .svg")
        write_file(path, self.svg.replace("<svg", '<svg style="color:black;background:white"', 1))

    def _repr_html_(self) -> str:
        # Without the inner box, Jupyter would shrink a wide picture until it cannot be read.
        full_size = f'<div style="width:max-content">{self.svg}</div>'
        return (
            f'<div style="overflow:auto;max-height:44em">{full_size}</div>'
            f'<p style="max-width:56em;text-align:left">{html.escape(self.caption)}</p>'
        )

    def __repr__(self) -> str:
        return f"<Picture: {self.caption}>"


@dataclass(frozen=True)
class Link:
    """What a shape stands for: its tooltip, and where a click on it leads in the explorer."""

    tooltip: str = ""
    dispatch: str | None = None
    location: Location | None = None


class Canvas:
    """An SVG element to draw in. Keywords are SVG's attributes, with `_` for `-`."""

    def __init__(self, element: ElementTree.Element | None = None) -> None:
        self.element = ElementTree.Element("svg") if element is None else element

    def add(self, tag: str, text: str | None = None, **attributes: object) -> "Canvas":
        element = ElementTree.SubElement(self.element, tag, _spelled(attributes))
        element.text = text and printable(text)
        return Canvas(element)

    def linked(self, link: Link) -> "Canvas":
        line = link.location.line if link.location else None
        group = self.add("g", data_dispatch=link.dispatch, data_line=line)
        if link.tooltip:
            group.add("title", link.tooltip + (f"\nsource line {line}" if line else ""))
        return group

    def pinned(self, x: float, y: float) -> "Canvas":
        """What is drawn here keeps its size around that point, when a chart is zoomed."""
        self.element.set("data-pin", f"{x:.3f} {y:.3f}")
        return self

    def box(
        self, x: float, y: float, width: float, height: float, colour: str, **more: object
    ) -> None:
        style: dict = {"fill": colour, "stroke": colour, "fill_opacity": 0.3, **more}
        self.add("rect", x=x, y=y, width=width, height=height, **style)

    def text(self, x: float, y: float, text: str, anchor: str = "middle", **more: object) -> None:
        """`y` is the middle of the letters."""
        self.add("text", text, x=x, y=y + 4, text_anchor=anchor, **more)

    def label(self, x: float, y: float, width: float, height: float, *choices: str) -> None:
        """Writes in the middle of a box the first of the choices that fits, if any does."""
        for lines in (choice.split("\n") for choice in choices):
            if max(map(len, lines)) * LETTER + 4 <= width and len(lines) * LINE <= height + 2:
                top = y + (height - (len(lines) - 1) * LINE) / 2
                for number, line in enumerate(lines):
                    self.text(x + width / 2, top + number * LINE, line)
                return

    def labelled_box(
        self, shape: tuple[float, float, float, float], colour: str, *choices: str, **more: object
    ) -> None:
        """For a chart. It keeps all the choices, since zooming makes room for a longer one."""
        x, y, width, height = shape
        self.box(x, y, width, height, colour, **more)
        self.label(*shape, *choices)
        self.element.set("data-labels", json.dumps(choices))

    def lines(self, segments: Iterable[tuple[float, float, float, float]], **more: object) -> None:
        path = "".join("M{:.1f} {:.1f}L{:.1f} {:.1f}".format(*each) for each in segments)
        style: dict = {"stroke": INK, "pointer_events": "none", **more}
        self.add("path", d=path, **style)

    def svg(self, width: float, height: float, name: str) -> str:
        width, height = round(width), round(height)
        frame = {"width": width, "height": height, "viewBox": f"0 0 {width} {height}"}
        style = {"fill": INK, "font_family": FONT, "font_size": 12}
        about = {"xmlns": "http://www.w3.org/2000/svg", "role": "img", "aria_label": name}
        self.element.attrib = _spelled(about | frame | style)
        return ElementTree.tostring(self.element, encoding="unicode")


def _spelled(attributes: dict[str, object]) -> dict[str, str]:
    return {
        name.replace("_", "-"): f"{round(x, 3):.8g}" if isinstance(x, float) else printable(str(x))
        for name, x in attributes.items()
        if x is not None
    }


def printable(text: str) -> str:
    """XML has no way to write a control character, and a quoted name may hold one."""
    return "".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in text)

"""The explorer: a trace as one HTML file, which needs no network and no running Python.

`data.py` gathers what there is to show, and the scripts beside it draw that. The data travels as
compressed JSON in base64, so nothing that a user wrote can be taken for markup.
"""

import base64
import gzip
import json

from jinja2 import Environment, PackageLoader

from tinyiree.explore.page.data import Json, page_data
from tinyiree.explore.steps import Steps

_templates = Environment(loader=PackageLoader("tinyiree.explore", "page"), autoescape=True)


def page_html(trace: Steps, comparison: Json | None = None) -> str:
    text = json.dumps(page_data(trace) | {"comparison": comparison}, separators=(",", ":"))
    data = gzip.compress(text.encode(), 6, mtime=0)
    return _templates.get_template("page.html").render(data=base64.b64encode(data).decode())


def framed(page: str) -> str:
    """For a notebook. The sandbox keeps the page's scripts and styles away from the notebook's."""
    return _templates.get_template("frame.html").render(page=page)

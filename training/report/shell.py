"""What all reports share: one file that opens offline, runs only its own scripts, and draws the figures."""

import base64
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup, escape

from edge_runtime import __version__
from edge_runtime.files import replacing
from training.report import ASSETS, plotly_js
from training.report.close_ups import CloseUp
from training.report.drawing import Picture


def write_page(
    path: Path, template: str, pictures: Sequence[Picture], close_ups: Sequence[CloseUp], **facts: object
) -> None:
    """`template` extends shell.html. It must show the `pictures`, and the `close_ups`, each in their order."""
    figures = {"pictures": [each.figures for each in pictures], "closeUps": [each.figures for each in close_ups]}
    scripts = [file.read_text("utf-8") for file in (plotly_js(), ASSETS / "plots.js", ASSETS / "report.js")]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    templates.filters["with_code"] = lambda text: Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(text))))
    page = templates.get_template(template).render(
        **facts,
        pictures=pictures,
        close_ups=close_ups,
        # In a script element, only `<` can end the data.
        figures=msgspec.json.encode(figures).decode().replace("<", "\\u003c"),
        scripts=scripts,
        hashes=[base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts],
        version=__version__,
    )
    with replacing(path) as file:
        file.write(page.encode())

"""The frame of every report: one HTML file that loads nothing from elsewhere."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from ...core.replacing import Output
from .figure import Figure
from .verdict import Verdict

_SIGNATURE = '<meta name="generator" content="eigenpose">'


class Content(NamedTuple):
    kicker: str  # the question that the page answers
    title: str
    verdict: Verdict
    sections: Mapping[str, Sequence[Figure]]
    facts: Mapping[str, str]


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(200)
    return not head or _SIGNATURE.encode() in head


REPORT_FILE = Output("an eigenpose report", _is_report)


def write_page(content: Content, path: Path) -> None:
    from jinja2 import Environment, StrictUndefined

    template, style, *scripts = (
        Path(__file__).with_name(name).read_text(encoding="utf-8")
        for name in ("page.html", "page.css", "turn.js", "viewer.js")
    )
    script = "\n".join(scripts)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    page = environment.from_string(template).render(
        signature=Markup(_SIGNATURE),
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=version("eigenpose"),
        **content._asdict(),
    )
    with REPORT_FILE.replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace", newline="\n")

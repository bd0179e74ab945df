"""Self-contained HTML pages, from the templates, styles and scripts in static/."""

from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from candsift.atomic import replacing

_STATIC = Path(__file__).parent / "static"


def write_page(path: Path, template: str, **values: Any) -> None:
    text = page_text(template, **values)
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def page_text(template: str, **values: Any) -> str:
    """Values are escaped. `source(name)` in a template inlines one of our own files."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_STATIC), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(
        source=lambda name: Markup((_STATIC / name).read_text(encoding="utf-8")), **values
    )

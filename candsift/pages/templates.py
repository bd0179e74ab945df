"""Render self-contained HTML pages from Jinja templates."""

from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from candsift.atomic import replace_atomically

_SHARED_FILES = Path(__file__).parent / "static"


def write_page(path: Path, template: Path, **values: Any) -> None:
    """Render the template, and replace the file at `path` with the result."""
    text = render_page(template, **values)
    with replace_atomically(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def render_page(template: Path, **values: Any) -> str:
    """Return the template's HTML, with these values escaped.

    A template can extend a file that is beside it or in `pages/static`, or inline one with
    `source(name)`.
    """
    loader = jinja2.FileSystemLoader([template.parent, _SHARED_FILES])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}

    def read_source(name: str) -> Markup:
        text, _, _ = loader.get_source(environment, name)
        return Markup(text)

    return environment.get_template(template.name).render(source=read_source, **values)

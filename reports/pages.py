"""Self-contained HTML pages that need no network."""

from pathlib import Path
from typing import Any

from bench.files import write_text


def write_page(path: Path, template: str, title: str, data: dict[str, Any], **context: Any) -> None:
    """`data` reaches the page's scripts as `DATA`."""
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from plotly.offline import get_plotlyjs

    loader = PackageLoader("bench.reports", "page")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    page = templates.get_template(template)
    write_text(path, page.render(title=title, data=data, plotly=get_plotlyjs(), **context))

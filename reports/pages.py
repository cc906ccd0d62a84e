"""Self-contained HTML pages that need no network."""

from pathlib import Path
from typing import Any

from bench.files import write_text
from bench.metrics.box_ap import THRESHOLDS

PALETTE = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
    "#56b4e9", "#7b3294", "#8c510a", "#b2182b", "#666600",
    "#00b7a8", "#8fb800", "#ff6f61", "#1b2a80", "#f012be",
    "#0b5d1e", "#d4c400", "#a68bff",
)  # fmt: skip


def write_page(path: Path, template: str, title: str, data: dict[str, Any], **context: Any) -> None:
    """Renders the template to `path`. The page's scripts get `data` as `DATA`."""
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from plotly.offline import get_plotlyjs

    loader = PackageLoader("bench.reports", "page")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    # Stages, sizes and kinds of error have an order of their own.
    templates.policies["json.dumps_kwargs"] = {"sort_keys": False, "separators": (",", ":")}
    page = templates.get_template(template)
    data = {**data, "palette": PALETTE, "ious": list(map(str, THRESHOLDS.values()))}
    write_text(path, page.render(title=title, data=data, plotly=get_plotlyjs(), **context))

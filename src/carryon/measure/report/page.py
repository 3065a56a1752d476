"""One HTML page that needs nothing else. Text from a conversation is masked, then escaped."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from carryon.core.masking import mask
from carryon.core.text import printable
from carryon.errors import CarryOnError, needing
from carryon.measure.report import tables
from carryon.measure.report.sections import Opening, Section

with needing("html"):
    import jinja2
    from plotly.offline import get_plotlyjs  # type: ignore[import-untyped]

DIGITS = 4  # of a cost in a chart
# Okabe and Ito's colours, which colour-blind readers can tell apart. Others get Plotly's.
_LINES: dict[str, dict[str, Any]] = {
    "full": {"color": "#8a8f98"},
    "recorded": {"color": "#d55e00", "width": 2.5},
    "window": {"color": "#e69f00", "dash": "dot"},
    "cleared": {"color": "#009e73", "dash": "dot"},
    "carryon": {"color": "#0072b2", "width": 2.5},
}


def _chart(
    title: str, lines: Mapping[str, Sequence[float]], names: Mapping[str, str], axis: dict[str, str]
) -> dict[str, Any]:
    """Plotly reads markup in its labels, so none of them comes from a conversation."""
    data = [
        {
            "name": names.get(name) or tables.label(name),
            "y": [round(value, DIGITS) for value in values],
            "x0": 1,
            "mode": "lines",
            "line": {"width": 1.5} | _LINES.get(name, {}),
        }
        for name, values in lines.items()
    ]
    layout = {
        "xaxis": {"title": {"text": "model call", "standoff": 6}, "showgrid": False},
        "yaxis": {"rangemode": "tozero", **axis},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "margin": {"l": 44, "r": 8, "t": 8, "b": 40},
        "font": {"family": "system-ui, sans-serif"},
        "hovermode": "x unified",
        "dragmode": False,  # on a phone, dragging must scroll the page
    }
    config = {"displayModeBar": False, "responsive": True}
    return {"title": title, "plot": {"data": data, "layout": layout, "config": config}}


def _charts(section: Section) -> Iterator[dict[str, Any]]:
    yield _chart("Tokens sent in each call", section.sizes, section.names, {"hoverformat": ",d"})
    if section.costs:
        axis = {"tickprefix": "$", "hoverformat": ".2f"}
        yield _chart("Input cost so far, with look-ups", section.costs, section.names, axis)


def _as_text(value: Any) -> Any:
    is_markup = hasattr(value, "__html__")  # only the template itself makes any
    return mask(printable(value)) if isinstance(value, str) and not is_markup else value


def write(
    path: Path, command: str, sections: Sequence[Section], opening: Opening | None = None
) -> None:
    templates = jinja2.Environment(
        autoescape=True, finalize=_as_text, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = templates.from_string((files(__package__) / "page.html").read_text("utf-8"))
    page = template.render(
        command=command, opening=opening, sections=sections, charts=_charts, plotly=get_plotlyjs()
    )
    try:
        path.write_text(page, "utf-8", errors="replace")
    except OSError as error:
        raise CarryOnError(f"can't write {path}: {error.strerror}") from None

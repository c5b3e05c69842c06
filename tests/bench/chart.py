"""Draws the chart of docs/performance.md: panels of bars on a linear scale, as SVG."""

from html import escape

from tests.bench.report import number

WIDTH = 640
LABELS = 180
LONGEST_BAR = 390
LINE = 22
# A page's theme need not be the browser's, so each colour has to be legible on white and on black.
INK = "#767d87"
OURS = "#2f7de1"


def _text(x: float, y: float, text: str, more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 15}"{more}>{escape(text)}</text>'


def draw(panels: dict[str, dict[str, float]]) -> str:
    """Each panel has a title, and values by label."""
    parts = []
    y = 0
    for title, bars in panels.items():
        parts.append(_text(0, y, title, ' font-weight="bold"'))
        for label, value in sorted(bars.items(), key=lambda bar: bar[1]):
            y += LINE
            length = value / max(bars.values()) * LONGEST_BAR
            paint = f' fill="{OURS}" font-weight="bold"' if label == "telesym" else ""
            parts += [
                f"<g{paint}>",
                _text(LABELS - 8, y, label, ' text-anchor="end"'),
                f'<rect x="{LABELS}" y="{y + 3}" width="{length:.1f}" height="{LINE - 6}"/>',
                _text(LABELS + length + 6, y, number(value)),
                "</g>",
            ]
        y += LINE + 14
    size = f'width="{WIDTH}" height="{y - 12}" viewBox="0 0 {WIDTH} {y - 12}"'
    style = f'font-family="sans-serif" font-size="14" fill="{INK}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {style}>'
    return "\n".join([start, f"<title>{escape('; '.join(panels))}</title>", *parts, "</svg>\n"])

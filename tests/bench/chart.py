"""Draws the CPU table as an SVG bar chart."""

from html import escape

from table import Table

COLOURS = {"floor": "#9aa0a6", "mcp-axum": "#1a73e8", "rmcp": "#e8a33d", "tower-mcp": "#b5651d"}
LEFT, LONGEST_BAR, LINE = 110, 480, 20


def chart(table: Table, base: str) -> str:
    """Each group has its own scale, since the workloads differ tenfold."""
    shapes = [text(12, 24, "Server CPU time for each request, as a multiple of bare axum", True)]
    top = 36
    for row, cells in table.rows.items():
        ratios = {name: table.ratio(row, name, base) for name in cells if name in COLOURS}
        top += LINE + 6
        shapes.append(text(12, top, row.replace("`", ""), True))
        for name, ratio in ratios.items():
            top += LINE
            width = round(LONGEST_BAR * ratio / max(4, *ratios.values()))
            bar = f'x="{LEFT}" y="{top - 12}" width="{width}" height="15" fill="{COLOURS[name]}"'
            shapes += [text(24, top, name), f"<rect {bar}/>"]
            shapes.append(text(LEFT + width + 6, top, f"{ratio:.2f}×"))
    size = f'width="{LEFT + LONGEST_BAR + 70}" height="{top + LINE}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def text(x: int, y: int, words: str, bold: bool = False) -> str:
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x}" y="{y}"{weight}>{escape(words)}</text>'

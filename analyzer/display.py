"""Tables as HTML, for notebooks and pages. Every cell is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

NOTEBOOK_ROWS = 20


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> str:
    def cells(tag: str, row: Sequence[object]) -> str:
        texts = ("" if c is None else f"{c:.4g}" if isinstance(c, float) else str(c) for c in row)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    title = f"<caption>{escape(caption)}</caption>" if caption else ""
    body = "".join(cells("td", row) for row in rows)
    return f"<table>{title}<thead>{cells('th', header)}</thead><tbody>{body}</tbody></table>"

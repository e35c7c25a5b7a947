"""How a result shows in a notebook: what its `_repr_html_` returns."""

import base64
import html
import numbers
from typing import Any

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 15, 30, 300
_PAGE = "max-width:60em;line-height:1.4"
_CELL = "padding:2px 10px;vertical-align:top"


def as_html(title: str, *parts: Any) -> str:
    """A heading over some parts. All text is escaped, and nothing is loaded from elsewhere.

    Args:
        title: The heading.
        parts: Each is text, a DataFrame (its first rows are shown, without its index) or a PNG
            file's bytes. Text that has several lines keeps its spacing. None, and whatever is
            empty, is left out.

    Returns:
        A fragment of HTML.
    """
    body = "".join(map(_part, parts))
    # Without these classes, Jupyter sets the text between two dollar signs as mathematics.
    start = f'<div class="tex2jax_ignore mathjax_ignore" style="{_PAGE}">'
    return f"{start}<p><b>{html.escape(title)}</b></p>{body}</div>"


def _part(part: Any) -> str:
    if part is None or not len(part):
        return ""
    if isinstance(part, bytes):
        source = f"data:image/png;base64,{base64.b64encode(part).decode()}"
        return f'<p><img src="{source}" alt="A picture of this result" style="max-width:100%"></p>'
    if not isinstance(part, str):
        return _table(part)
    if "\n" in part:
        return f'<pre style="white-space:pre-wrap">{html.escape(part)}</pre>'
    return f"<p>{html.escape(part)}</p>"


def _table(frame: Any) -> str:
    shown = frame.iloc[:_MOST_ROWS, :_MOST_COLUMNS]
    sides = ["right" if dtype.kind in "iuf" else "left" for dtype in shown.dtypes]

    def line(tag: str, values: Any) -> str:
        cells = (
            f'<{tag} style="{_CELL};text-align:{side}">{html.escape(_text(value))}</{tag}>'
            for value, side in zip(values, sides, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    plain = shown.astype(object).where(shown.notna(), "")
    rows = "".join(line("td", values) for values in plain.itertuples(index=False, name=None))
    table = f"<table><thead>{line('th', shown.columns)}</thead><tbody>{rows}</tbody></table>"
    counts = zip(shown.shape, frame.shape, ("rows", "columns"), strict=True)
    cut = [f"{few} of {many:,} {things}" for few, many, things in counts if few < many]
    rest = f"<p>The first {' and '.join(cut)}.</p>" if cut else ""
    return f'<div style="overflow-x:auto">{table}</div>{rest}'


def _text(value: Any) -> str:
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        number = float(value)
        return f"{number:.0f}" if 1e5 <= abs(number) < 1e15 else f"{number:.6g}"
    text = str(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"

"""Saving a Matplotlib figure whose text is the user's, in any script."""

import functools
import io
import logging
import warnings
from typing import Any

log = logging.getLogger("rspn")

_FAMILY = "DejaVu Sans"
"""Matplotlib ships it, so it is the same everywhere."""
_UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def figure_bytes(figure: Any, file_format: str, dpi: float | str = "figure") -> bytes:
    """A png, svg or pdf file. Dollar signs stay text, and installed fonts supply other scripts."""
    import matplotlib
    from matplotlib.text import Text

    texts = figure.findobj(Text)
    letters = {letter for text in texts for letter in text.get_text() if letter.isprintable()}
    fallbacks = _families_for(_lacking(_FAMILY, frozenset(letters)))
    for text in texts:
        text.set_parse_math(False)
        if fallbacks:  # which seldom have a bold face
            text.set(fontfamily=[_FAMILY, *fallbacks], fontweight="normal")
    picture = io.BytesIO()
    style: Any = {"text.parse_math": False, "svg.hashsalt": ""}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(picture, format=file_format, dpi=dpi, metadata=_UNDATED.get(file_format))
    return picture.getvalue()


@functools.cache
def _families_for(letters: frozenset[str]) -> list[str]:
    from matplotlib.font_manager import fontManager

    regular = {f.name for f in fontManager.ttflist if (f.style, f.weight) == ("normal", 400)}
    families = []
    for family in sorted(regular, key=lambda name: ("Sans" not in name, name)):
        # Last Resort has a box for every letter.
        if letters and "Last" not in family and (rest := _lacking(family, letters)) != letters:
            families.append(family)
            letters = rest
    if letters:
        log.warning("No installed font has %s, so the picture shows boxes.", min(letters))
    return families


def _lacking(family: str, letters: frozenset[str]) -> frozenset[str]:
    from matplotlib.font_manager import FontProperties, findfont, get_font

    font = get_font(findfont(FontProperties(family=[family])))
    return frozenset(letter for letter in letters if not font.get_char_index(ord(letter)))

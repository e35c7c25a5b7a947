"""Numbers as people write them: 1.202,50, $1,202.50, 2%, (12), 39 mm."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł)"
_WRITTEN = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?P<currency>{_CURRENCY})? ?(?P<inner>[-+(])?"
    r"(?P<digits>\d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)?|\d[\d.,]*|[.,]\d+)(?P<power>[eE][-+]?\d+)?"
    rf"(?P<unit> ?(?:%|{_CURRENCY}|°[CF]?|[kcm]?m|[km]?g|ml|lbs?)| [^\W\d][\w/]{{0,7}})?"
    r"(?P<close>[-)])?",
    re.ASCII,
)
_SHAPES = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}})"
        rf"(?:[{mark}]\d*)?"
    )
    for mark, other in (".,", ",.")
}
_MINUS_SIGNS = str.maketrans({"−": "-", "–": "-", "’": "'"})


class Ambiguous(ValueError):
    """A cell that can be read in two ways. Its arguments are the cell's place and the advice."""


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark that the cells themselves show to be decimal. 1,234 shows nothing."""
    return _shown_mark([m["digits"] for m in map(_match, texts) if m])


def parse_numbers(texts: Sequence[str], decimal: str | None, usual: str | None) -> list[float]:
    """A column's distinct cells as numbers, with NaN for any that is not one.

    The decimal mark is what these cells show, or else `decimal`, or else `usual`.
    """
    matches = [_match(text) for text in texts]
    digits = [m["digits"] for m in matches if m]
    mark = _shown_mark(digits) or decimal or _mark_left_over(digits) or usual
    if mark is None:
        for place, m in enumerate(matches):
            if m and _value(m, ".") != _value(m, ",") and not math.isnan(_value(m, ".")):
                raise Ambiguous(place, "its mark may be decimal or for thousands. Pass --decimal")
    unit = _shared_unit([m for m in matches if m])
    return [
        _value(m, mark or ".") if m and _unit(m) in ("", "%", unit) else math.nan for m in matches
    ]


def number_text(number: float) -> str:
    """3.0 as "3", the way a spreadsheet shows it."""
    return "" if math.isnan(number) else repr(float(number) + 0.0).removesuffix(".0")


def _match(text: str) -> re.Match[str] | None:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_MINUS_SIGNS)
    return _WRITTEN.fullmatch(text.strip().removeprefix("'")) if len(text) < 64 else None


def _shown_mark(digits: list[str]) -> str | None:
    fits = [(bool(_SHAPES["."].fullmatch(d)), bool(_SHAPES[","].fullmatch(d))) for d in digits]
    points, commas = fits.count((True, False)), fits.count((False, True))
    return None if points == commas else "." if points > commas else ","


def _mark_left_over(digits: list[str]) -> str | None:
    """Among 985 and 4.500, the point parts thousands: a decimal's last zero would be cut too."""
    if any(d.isdigit() and 1 < len(d) < 4 for d in digits):
        for grouping, mark in (".,", ",."):
            if any(grouping in d and d.endswith("0") for d in digits):
                return mark
    return None


def _unit(match: re.Match[str]) -> str:
    return (match["currency"] or match["unit"] or "").strip()


def _shared_unit(matches: list[re.Match[str]]) -> str:
    """A currency may be left off some cells. A word may not, since it might be "million"."""
    units = Counter(filter(None, map(_unit, matches)))
    unit, count = units.most_common(1)[0] if units else ("", 0)
    return unit if re.fullmatch(_CURRENCY, unit) or count >= 0.9 * len(matches) else ""


def _value(match: re.Match[str], mark: str) -> float:
    signs = "".join(match[part] or "" for part in ("open", "sign", "inner", "close"))
    if signs not in ("", "+", "-", "()") or not _SHAPES[mark].fullmatch(match["digits"]):
        return math.nan
    whole, _, fraction = match["digits"].partition(mark)
    power = int((match["power"] or "e0")[1:]) - 2 * (_unit(match) == "%")
    value = float(f"{''.join(filter(str.isdigit, whole))}.{fraction}0e{power}")
    return -value if signs in ("-", "()") else value

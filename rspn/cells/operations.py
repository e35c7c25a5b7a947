"""Each operation of an expression: what it means, and how a cell and an XForms bind spell it."""

import calendar
import datetime
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rspn.engine.evaluate import MEANING
from rspn.tables.columns.dates import EPOCH
from rspn.tables.time.days import months_of

COMPARISON, JOINING, ADDITION, PRODUCT, ATOM = range(5)
"""How tightly a piece of a formula binds, loosest first."""
LAST_DAY = 150_000
"""In the year 2310. A later date is a number such as 202401 or 20240131, which is no date here."""
HUGE = 1e300
"""Stands for infinity, and for any number past _LARGEST. Adding a few does not overflow."""
_LARGEST, _SMALLEST = 9.99999999999999e307, 2.2251e-308
"""The sizes of constant that Excel accepts."""


class Operation(NamedTuple):
    """`meaning` takes one number or text for each operand, or an array with one for each row."""

    meaning: Callable[..., Any]
    cell: str
    xpath: str | None = None
    binds: int = ATOM
    is_test: bool = False
    """Whether it gives TRUE or FALSE, where the meaning gives 1 or 0."""
    needs: tuple[int, ...] = ()
    """How tightly each operand must bind to go without brackets."""


def within_range(number: float) -> float:
    """A number that a cell can hold. A tiny one stays off 0, since it may guard a logarithm."""
    if abs(number) > _LARGEST:
        return math.copysign(HUGE, number)
    return math.copysign(_SMALLEST, number) if 0 < abs(number) < _SMALLEST else number


def as_text(value: Any) -> str:
    """A cell's content as a spreadsheet joins it to text."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float | int):
        return f"{value:.15g}".upper()
    return value or ""


def trimmed(value: Any) -> str:
    return re.sub(" +", " ", as_text(value)).strip(" ")


def is_number(value: Any) -> bool:
    return isinstance(value, float | int) and not isinstance(value, bool)


def each(function: Callable[..., Any], kind: type = float) -> Callable[..., Any]:
    """`function` on every row's operands."""
    return lambda *operands: np.asarray(np.frompyfunc(function, len(operands), 1)(*operands), kind)


def _months_on(day: float, months: float, to_end: bool) -> float:
    if not -6e5 < day < 2.9e6:
        return math.nan
    date = EPOCH + datetime.timedelta(math.floor(day))
    year, month = divmod(12 * date.year + date.month - 1 + int(months), 12)
    last = calendar.monthrange(year, month + 1)[1]
    return (date.replace(year, month + 1, last if to_end else min(last, date.day)) - EPOCH).days


def _item(items: Any, place: Any) -> Any:
    return np.asarray(items[np.nan_to_num(place).clip(1, len(items)).astype(int) - 1], items.dtype)


def _place_of_number(value: Any, items: Any) -> Any:
    places = {item: place for place, item in reversed([*enumerate(items, 1)]) if is_number(item)}
    return each(lambda x: places.get(x, 0) if is_number(x) else 0)(value)


def _function(op: str, cell: str, xpath: str, count: int = 1) -> Operation:
    slots = ",".join(f"{{{place}}}" for place in range(count))
    listed = f"({slots})" if op in ("max", "min") else slots
    return Operation(MEANING[op], f"{cell}({slots})", f"{xpath}({listed})")


def _infix(op: str, cell: str, xpath: str, binds: int) -> Operation:
    forms = f"{{0}}{cell}{{1}}", f"({{0}} {xpath} {{1}})"
    return Operation(MEANING[op], *forms, binds, binds == COMPARISON, (binds, binds + 1))


def _test(meaning: Callable[..., bool], cell: str, xpath: str) -> Operation:
    return Operation(each(meaning), cell, xpath, is_test=True)


# XPath has no erf. This is the trapezoid rule on its Fourier integral, good to 1e-15 within ±6.
_ERF = (
    "(for $x in max((-6e0, min((6e0, {0})))) return 2e0 div math:pi() * ($x div 4e0 + sum("
    "for $n in 1 to 24 return math:exp(-$n * $n div 16e0) * math:sin($n * $x div 2e0) div $n)))"
)

# XPath's has the sign of the dividend.
_MOD = "(for $r in {0} mod {1} return if ($r * {1} lt 0e0) then $r + {1} else $r)"

# A program writes numbers and truth values as its locale does: 2,5 and WAHR in German.
_DECIMAL_MARK = "MID(1.5,2,1)"
# LibreOffice counts a truth value as a number, so that is asked first.
_IN_ENGLISH = (
    'IF(ISLOGICAL({0}),IF({0},"TRUE","FALSE"),'
    f'IF(ISNUMBER({{0}}),SUBSTITUTE({{0}},{_DECIMAL_MARK},"."),%s))'
)

_MOMENT = "substring(concat({0}, 'T00:00:00'), 1, 19)"

OPERATIONS: dict[str, Operation] = {
    "neg": Operation(MEANING["neg"], "-{0}", "(-{0})", ADDITION, needs=(ATOM,)),
    "abs": _function("abs", "ABS", "abs"),
    "floor": _function("floor", "INT", "floor"),
    "exp": _function("exp", "EXP", "math:exp"),
    "log": _function("log", "LN", "math:log"),
    "expm1": Operation(MEANING["expm1"], "EXP({0})-1", "(math:exp({0}) - 1e0)", ADDITION),
    "log1p": Operation(MEANING["log1p"], "LN(1+{0})", "math:log(1e0 + {0})", needs=(PRODUCT,)),
    "sqrt": _function("sqrt", "SQRT", "math:sqrt"),
    "sin": _function("sin", "SIN", "math:sin"),
    "cos": _function("cos", "COS", "math:cos"),
    "erf": Operation(MEANING["erf"], "ERF({0})", _ERF),
    "erfc": Operation(MEANING["erfc"], "1-ERF({0})", f"(1e0 - {_ERF})", ADDITION),
    "tanh": Operation(
        MEANING["tanh"], "TANH({0})", "(1e0 - 2e0 div (1e0 + math:exp(min((700e0, 2e0 * {0})))))"
    ),
    # EXP overflows past 709, which is an error in a cell.
    "sigmoid": Operation(
        MEANING["sigmoid"],
        "1/(1+EXP(MIN(700,-{0})))",
        "(1e0 div (1e0 + math:exp(min((700e0, -{0})))))",
        PRODUCT,
        needs=(ATOM,),
    ),
    "add": _infix("add", "+", "+", ADDITION),
    "sub": _infix("sub", "-", "-", ADDITION),
    "mul": _infix("mul", "*", "*", PRODUCT),
    "div": _infix("div", "/", "div", PRODUCT),
    "lt": _infix("lt", "<", "lt", COMPARISON),
    "le": _infix("le", "<=", "le", COMPARISON),
    "eq": _infix("eq", "=", "eq", COMPARISON),
    "pow": _function("pow", "POWER", "math:pow", 2),
    "mod": Operation(MEANING["mod"], "MOD({0},{1})", _MOD),
    "atan2": Operation(
        MEANING["atan2"],
        "IF(AND({0}=0,{1}=0),0,ATAN2({1},{0}))",
        "math:atan2({0}, {1})",
        needs=(ADDITION, ADDITION),
    ),
    "max": _function("max", "MAX", "max", 2),
    "min": _function("min", "MIN", "min", 2),
    "where": Operation(MEANING["where"], "IF({0},{1},{2})", "(if ({0}) then {1} else {2})"),
    # The rest read what a user typed, and write answers.
    "is_number": _test(is_number, "ISNUMBER({0})", "({0} castable as xs:double)"),
    "is_date": _test(
        lambda x: is_number(x) and x < LAST_DAY,
        f"IF(ISNUMBER({{0}}),{{0}}<{LAST_DAY},FALSE)",
        f"({_MOMENT} castable as xs:dateTime)",
    ),
    "is_blank": _test(lambda x: not trimmed(x), '(TRIM({0})="")', "not(normalize-space({0}))"),
    "same": _test(lambda a, b: as_text(a) == as_text(b), "EXACT({0},{1})", "({0} eq {1})"),
    "number": Operation(each(lambda x: x if is_number(x) else math.nan), "{0}", "number({0})"),
    "days": Operation(
        each(lambda x: x if is_number(x) else math.nan),
        "{0}",
        f"(number((xs:dateTime({_MOMENT}) - xs:dateTime('{EPOCH.isoformat()}'))"
        " div xs:dayTimeDuration('PT1S')) div 86400e0)",
    ),
    "label": Operation(each(trimmed, object), _IN_ENGLISH % "TRIM({0})", "normalize-space({0})"),
    "as_text": Operation(each(as_text, object), _IN_ENGLISH % '{0}&""', "string({0})"),
    "as_number": Operation(
        each(float),
        f'1*IF(ISTEXT({{0}}),SUBSTITUTE({{0}},".",{_DECIMAL_MARK}),{{0}})',
        None,
        PRODUCT,
    ),
    "lower": Operation(each(str.lower, object), "LOWER({0})", "lower-case({0})"),
    # Of texts only: a number would take the locale's decimal mark.
    "join": Operation(
        each(lambda a, b: as_text(a) + as_text(b), object),
        "{0}&{1}",
        "concat({0}, {1})",
        JOINING,
        needs=(JOINING, ADDITION),
    ),
    # MATCH would read these three as wildcards.
    "searchable": Operation(
        each(lambda x: "|" + x.replace("~", "  t").replace("*", "  s").replace("?", "  q"), object),
        '"|"&SUBSTITUTE(SUBSTITUTE(SUBSTITUTE({0},"~","  t"),"*","  s"),"?","  q")',
        None,
        JOINING,
    ),
    "item": Operation(_item, "INDEX({0},{1})", "(for $k in {1} return {0}[$k])"),
    "place_of_number": Operation(
        _place_of_number,
        "IF(ISNUMBER({0}),IFERROR(MATCH({0},{1},0),0),0)",
        "(index-of(for $v in {1} return number($v), number({0})), 0e0)[1]",
    ),
    # The five digits after a key in an index. MATCH would ignore case, and read * as a wildcard.
    "coded": Operation(
        each(lambda key, index: int(index.partition(key)[2][:5] or 0)),
        "IFERROR(VALUE(MID({1},FIND({0},{1})+LEN({0}),5)),0)",
        "number(concat('0', substring(substring-after({1}, {0}), 1, 5)))",
    ),
    "month": Operation(each(lambda day, n: _months_on(day, n, False)), "EDATE({0},{1})"),
    "month_end": Operation(each(lambda day, n: _months_on(day, n, True)), "EOMONTH({0},{1})"),
    "months": Operation(months_of, "12*YEAR({0})+MONTH({0})-1", None, ADDITION),
    # How many of a rising list are at most the number.
    "count_to": Operation(
        lambda x, items: 1.0 * np.searchsorted(items, x, "right"), "IFERROR(MATCH({0},{1},1),0)"
    ),
}

"""Expressions as the text of cell formulas."""

import functools
import math
import re
from typing import NamedTuple

from xlsxwriter.utility import quote_sheetname
from xlsxwriter.worksheet import Worksheet

from rspn.cells.expressions import Expr
from rspn.cells.operations import ADDITION, ATOM, JOINING, OPERATIONS, PRODUCT, within_range
from rspn.cells.placing import SHORTEST_RANGE, runs
from rspn.cells.sheets import Home, Rows, Sheet, address

ROW_MARKS = ABOVE, HERE, BELOW = "\x01\x01\x01", "\x02\x02\x02", "\x03\x03\x03"
"""Stand for row numbers. A number has up to 7 digits, which MAX_LENGTH leaves room for."""
MAX_LENGTH = 4000
"""A formula may have 8,192 characters."""
MAX_ARGUMENTS = 250
_MAX_TEXT = 120
"""Text in a formula may have 255 characters, and an emoji counts as two."""


class Piece(NamedTuple):
    text: str
    binds: int = ATOM
    is_test: bool = False

    def bracketed(self, needs: int = 0) -> str:
        """As a number, binding at least as tightly as `needs`."""
        if self.is_test:
            return f"IF({self.text},1,0)"
        return self.text if self.binds >= needs else f"({self.text})"


def formulas(sheet: Sheet) -> dict[Expr, str]:
    """The formula of each cell, with ROW_MARKS. Parts of long ones get cells of their own."""
    printer = _Printer(sheet)
    while printer.pending:
        expr = printer.pending.pop()
        if expr.op not in ("given", "field", "list", "text"):
            printer.done[expr] = "=" + printer.spell(expr).bracketed()
    return printer.done


class _Printer:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.pending = sheet.expressions()
        self.done: dict[Expr, str] = {}

    def read(self, expr: Expr) -> Piece:
        if expr.home is None:
            return self.spell(expr)
        if expr.op == "list":
            last = expr.home._replace(row=expr.home.row + len(expr.data) - 1)
            return Piece(self.cells(expr.home, last))
        return Piece(self.cells(expr.home))

    def cells(self, first: Home, last: Home | None = None, row_mark: str = HERE) -> str:
        own = first.sheet is self.sheet
        absolute = not own or isinstance(self.sheet, Rows)
        text = ":".join(address(home, row_mark, absolute) for home in (first, last) if home)
        return text if own else f"{quote_sheetname(first.sheet.name)}!{text}"

    def spell(self, expr: Expr) -> Piece:
        match expr.op:
            case "const":
                return _number(expr.data)
            case "text":
                return _text(expr.data)
            case "position":
                return Piece("ROW()-1", ADDITION)
            case "keep" | "carried":
                return self.read(expr.args[0])
            case "previous" | "next":
                piece = self.read(expr.args[0])
                if ABOVE in piece.text or BELOW in piece.text:
                    piece = self.set_apart(expr.args[0])
                mark = ABOVE if expr.op == "previous" else BELOW
                return piece._replace(text=piece.text.replace(HERE, mark))
            case "at" | "among" | "find" | "over":
                return self.lookup(expr)
            case "earlier":
                key = expr.args[0].home
                top, above, here = (address(key, mark) for mark in ("$1", ABOVE, HERE))
                match = f"INDEX({top}:{above},MATCH({here},{top}:{above},0))"
                return Piece(f"IFERROR(EXACT({match},{here}),FALSE)", is_test=True)
            case "sum" | "amax" | "dot":
                return self.folded(expr)
        return self.operation(expr)

    def lookup(self, expr: Expr) -> Piece:
        """Whole columns, so that rows may be added, moved and deleted."""
        columns = expr.args[: expr.whole_columns]
        if not columns[0].home or columns[0].home.row is not None:
            return self.read(columns[0])
        given = [self.read(arg).bracketed(ADDITION) for arg in expr.args[len(columns) :]]
        if expr.op in ("at", "among"):
            block = self.cells(columns[0].home, columns[-1].home, "")
            return Piece(f"INDEX({','.join([block, f'{given[0]}+1', *given[1:]])})")
        whole, *tested = (self.cells(column.home, column.home, "") for column in columns)
        if expr.op == "find":
            return Piece(f"IFERROR(MATCH({given[0]},{whole},0)-1,0)")
        tests = "".join(f",{column},{x}" for column, x in zip(tested, given, strict=True))
        text = _prefixed(f"{expr.data}{'IFS' * bool(tests)}(") + f"{whole}{tests})"
        return Piece(f'IFERROR({text},"")' if expr.data == "AVERAGE" else text)

    def operation(self, expr: Expr) -> Piece:
        operation = expr.data if expr.op == "call" else OPERATIONS[expr.op]
        pieces = [self.read(arg) for arg in expr.args]
        while sum(len(piece.text) for piece in pieces) > MAX_LENGTH:
            longest = max(range(len(pieces)), key=lambda place: len(pieces[place].text))
            pieces[longest] = self.set_apart(expr.args[longest])
        needs = operation.needs or [0] * len(pieces)
        texts = [piece.bracketed(need) for piece, need in zip(pieces, needs, strict=True)]
        if expr.op == "where":
            texts[0] = pieces[0].text
        return Piece(_prefixed(operation.cell).format(*texts), operation.binds, operation.is_test)

    def folded(self, expr: Expr) -> Piece:
        vectors = expr.sides() if expr.op == "dot" else (expr.args,)
        terms = []
        for start, stop in runs(vectors):
            if stop - start >= SHORTEST_RANGE:
                ranges = ",".join(self.cells(v[start].home, v[stop - 1].home) for v in vectors)
                terms.append(f"SUMPRODUCT({ranges})" if expr.op == "dot" else ranges)
            else:
                needs = PRODUCT if expr.op == "dot" else 0
                for factors in zip(*(vector[start:stop] for vector in vectors), strict=True):
                    terms.append("*".join(self.read(f).bracketed(needs) for f in factors))
        count = len(vectors[0])
        many = len(terms) > MAX_ARGUMENTS and expr.op != "dot"
        if many or sum(map(len, terms)) + len(terms) > MAX_LENGTH:
            return self.split(expr, vectors, count)
        if expr.op == "dot":
            return Piece("+".join(terms), ADDITION if len(terms) > 1 else PRODUCT)
        return Piece(f"{'SUM' if expr.op == 'sum' else 'MAX'}({','.join(terms)})")

    def split(self, expr: Expr, vectors: tuple[tuple[Expr, ...], ...], count: int) -> Piece:
        """Fold each half in a cell of its own."""
        if count == 1:
            return Piece("*".join(self.set_apart(arg).text for arg in expr.args), PRODUCT)
        halves = [
            Expr(expr.op, tuple(term for vector in vectors for term in vector[half]))
            for half in (slice(count // 2), slice(count // 2, None))
        ]
        for half in halves:
            half.name = f"part of {expr.name or 'a long formula'}"
        cells = ",".join(self.set_apart(half).text for half in halves)
        return Piece(f"{'MAX' if expr.op == 'amax' else 'SUM'}({cells})")

    def set_apart(self, expr: Expr) -> Piece:
        if expr.home is None:
            self.sheet.hold(expr)
            self.pending.append(expr)
        return self.read(expr)


@functools.cache
def _prefixed(formula: str) -> str:
    """With `_xlfn.` before each function newer than Excel 2007, as the file format wants.

    XlsxWriter has the list, but by itself would also rewrite quoted text, and miss lower case.
    """

    def stored(found: re.Match[str]) -> str:
        if found[0][0] == '"' or found[0].startswith("_xl"):
            return found[0]
        return str(Worksheet()._prepare_formula(found[0].upper(), True))

    return re.sub(r'"[^"]*"|[\w.]+\(', stored, formula)


def _number(number: float) -> Piece:
    if math.isnan(number):
        return Piece("NA()")
    number = within_range(number)
    return Piece(repr(number).upper().removesuffix(".0"), ADDITION if number < 0 else ATOM)


def _text(text: str) -> Piece:
    text = "".join(character if character >= " " else " " for character in text)
    # A cut before each bracket too, or XlsxWriter takes text such as SORT( for a function.
    parts = re.findall(rf".[^(]{{0,{_MAX_TEXT}}}", text) or [""]
    quoted = ['"' + part.replace('"', '""') + '"' for part in parts]
    return Piece("&".join(quoted), JOINING if len(parts) > 1 else ATOM)

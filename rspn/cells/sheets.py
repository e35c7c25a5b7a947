"""Sheets before they are written: which cell holds which text or expression."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from xlsxwriter.utility import xl_col_to_name, xl_rowcol_to_cell

from rspn.cells.expressions import Expr


class Home(NamedTuple):
    """A cell, counted from 0. With no `row`, it is a column: each row has a cell there."""

    sheet: "Sheet"
    row: int | None
    column: int


class Sheet:
    """Cells put one by one. `style` is a key of `rspn.tables.workbook.STYLES`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.cells: dict[int, dict[int, tuple[Any, str]]] = {}
        """By row and column: (text, number or expression, style)."""
        self.widths: dict[int, float] = {}
        self.heights: dict[int, float] = {}
        self.touches: list[Callable[[Any, Any], Any]] = []
        """Functions of XlsxWriter's workbook and worksheet, for charts, lists and colours."""
        self.wanted: list[Expr] = []
        """What needs a cell here because another sheet reads it."""
        self.next_row = 0
        """The first row below all the cells."""

    def put(self, row: int, column: int, content: Any, style: str = "plain") -> Any:
        self.cells.setdefault(row, {})[column] = (content, style)
        self.next_row = max(self.next_row, row + 1)
        if isinstance(content, Expr):
            content.home = self.home(row, column)
        return content

    def home(self, row: int | None, column: int) -> Home:
        return Home(self, row, column)

    def line(self, *contents: Any, style: str = "plain", gap: int = 0) -> int:
        """Put `contents` side by side below everything else, and return their row."""
        row = self.next_row + gap
        for column, content in enumerate(contents):
            self.put(row, column, content, style)
        return row

    def hold(self, expr: Expr) -> None:
        """Give `expr` a cell."""
        self.put(self.line(expr.name or "part of a long formula"), 1, expr, "number")

    def expressions(self) -> list[Expr]:
        contents = (content for row in self.cells.values() for content, _ in row.values())
        return [content for content in contents if isinstance(content, Expr)]

    @property
    def width(self) -> int:
        return 1 + max((max(row) for row in self.cells.values()), default=0)

    @property
    def size(self) -> int:
        return sum(map(len, self.cells.values()))

    def fit(self, column: int, texts: Iterable[str]) -> None:
        self.widths[column] = width_for(texts)


class Rows(Sheet):
    """A heading, and `count` rows with the same formulas, so that any row can be filled down.

    The columns are those shown first, then the working, folded away, then those shown last.
    """

    def __init__(self, name: str, count: int) -> None:
        super().__init__(name)
        self.count = count
        self.first: list[tuple[Expr, str]] = []
        self.working: list[Expr] = []
        self.last: list[tuple[Expr, str]] = []
        self.last_width = width_for([])
        self.position = Expr("position", data=count, name="row")

    def show(self, expr: Expr, style: str, texts: Iterable[str] = ()) -> Expr:
        """Add a column before the working, wide enough for its heading and `texts`."""
        expr.home = Home(self, None, len(self.first))
        self.fit(len(self.first), [expr.name, *texts])
        self.first.append((expr, style))
        return expr

    def show_last(self, expr: Expr, style: str, texts: Iterable[str] = ()) -> None:
        """Add a column after the working. Its place is known only at the end, so none reads it."""
        self.last.append((expr, style))
        self.last_width = width_for([expr.name, *texts])

    def hold(self, expr: Expr) -> None:
        expr.home = Home(self, None, len(self.first) + len(self.working))
        self.working.append(expr)

    def columns(self) -> list[tuple[Expr, str]]:
        return [*self.first, *((expr, "plain") for expr in self.working), *self.last]

    def expressions(self) -> list[Expr]:
        return [expr for expr, _ in self.columns()]

    @property
    def width(self) -> int:
        return len(self.first) + len(self.working) + len(self.last)

    @property
    def size(self) -> int:
        return self.width * (self.count + 1)

    def span(self, expr: Expr) -> list[Any]:
        """A column's live cells, as a chart takes them."""
        return [self.name, 1, expr.home.column, self.count, expr.home.column]


def address(home: Home, row_mark: str = "", absolute: bool = True) -> str:
    """`row_mark` stands for the row's number in a column's address."""
    if home.row is None:
        return xl_col_to_name(home.column) + row_mark
    return str(xl_rowcol_to_cell(home.row, home.column, absolute, absolute))


def width_for(texts: Iterable[str]) -> float:
    """In characters. The heading's bold letters are a little wider than digits."""
    return min(80, max([11, *(1.1 * len(text) + 2 for text in texts)]))

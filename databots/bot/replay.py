"""A picture of a walk, with a panel for each sheet."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from databots.bot.ground import WINDOW
from databots.bot.site import Region, Walk
from rspn.errors import InputError
from rspn.files import PathLike, write_bytes
from rspn.pictures import figure_bytes
from rspn.tables import column_letters

ENDINGS = (".png", ".svg", ".pdf")
SHEETS_DRAWN, LABELS, CELLS_DRAWN = 9, 12, 300
_BOTS = ("#1f6fb2", "#e08214", "#2a9d6a", "#8e5bb5", "#a6761d", "#d1569a", "#17a2b8", "#59636e")
_ODD, _LOOSE, _INK = "#d62728", "#8a939c", "#24292f"


def draw_replay(walk: Walk, path: PathLike) -> None:
    """Draw the bots' paths over the sheets that hold most of the tables' cells.

    Args:
        walk: What `Crew.explore` gives, or a scan's `walk`.
        path: The picture to write. Its ending chooses the format.
    """
    import matplotlib
    from matplotlib.figure import Figure

    if Path(path).suffix.lower() not in ENDINGS:
        raise InputError(f"The replay {path} should end in {', '.join(ENDINGS)}.")
    site = walk.site
    sizes = np.zeros(len(site.sheets))
    for region in [*site.tables, *site.loose]:
        sizes[region.sheet] += region.cells
    sheets = sorted(np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), SHEETS_DRAWN)])
    across = max(min(len(sheets), 2 if len(sheets) == 4 else 3), 1)
    down = max(math.ceil(len(sheets) / across), 1)
    style: Any = {"font.size": 9, "text.color": _INK}
    with matplotlib.rc_context(style):
        figure = Figure((max(5.2 * across, 8.5), 5.2 * down + 1), dpi=120, layout="constrained")
        for place, sheet in enumerate(sheets, 1):
            _Panel(figure.add_subplot(down, across, place), walk, sheet).draw()
        figure.suptitle(_headline(walk, int(np.count_nonzero(sizes)) - len(sheets)), fontsize=12)
        note: Any = {
            "title": "Long stretches of rows and columns are drawn short.",
            "frameon": False,
        }
        figure.legend(handles=_key(walk), loc="outside lower center", ncols=6, **note)
        write_bytes(path, figure_bytes(figure, Path(path).suffix.lower()[1:]))


def _headline(walk: Walk, undrawn: int) -> str:
    counts = {
        "bot": len({visit.bot for visit in walk.visits}),
        "look": walk.looks,
        "table": len(walk.visits),
        "odd cell": sum(map(len, walk.odd.values())),
    }
    text = ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
    return f"{text} (sheets not drawn: {undrawn})" if undrawn else text


def _key(walk: Walk) -> list[Any]:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    bots = sorted({visit.bot for visit in walk.visits})[: len(_BOTS)]
    ink = _BOTS[0] if len(bots) < 2 else _INK
    key: list[Any] = [
        Line2D([], [], color=ink, ls=":", lw=1, marker="o", ms=4, mfc="white", label="looks"),
        Line2D([], [], color=ink, lw=2.2, label="route"),
        Line2D([], [], color=_ODD, ls="", marker="x", mew=1.6, label="odd cell"),
        Line2D([], [], color=_LOOSE, ls="", marker="s", ms=4, label="outside any table"),
    ]
    return key + [Patch(color=_colour(b), label=f"bot {b + 1}") for b in bots if len(bots) > 1]


def _colour(bot: int) -> str:
    return _BOTS[bot % len(_BOTS)]


class _Axis:
    """Rows or columns, with long stretches drawn short so that small ranges still show."""

    def __init__(self, tables: np.ndarray, loose: np.ndarray, unit: int) -> None:
        """`tables` and `loose` hold each range's first line, and the one after its last."""
        end = max(tables.max(initial=0), loose.max(initial=0))
        # A few loose cells get room of their own. Many would squeeze the tables.
        self.edges = np.unique([0, *tables.flat, *loose[: LABELS // 3].flat, end, end + unit // 2])
        starts = self.edges[:-1, None]
        in_table = ((tables[:, 0] <= starts) & (starts < tables[:, 1])).any(1)
        lengths = np.log1p(np.diff(self.edges) / unit)
        self.places = np.r_[0, np.cumsum(np.where(in_table, 2 * lengths, lengths.clip(max=1.5)))]

    def __call__(self, cells: Any) -> Any:
        return np.interp(cells, self.edges, self.places)

    def ticks(self) -> np.ndarray:
        """Edges that lie far enough apart to be labelled."""
        chosen = [0]
        for edge in self.edges[:-1]:
            if self(edge) - self(chosen[-1]) > self.places[-1] / 12:
                chosen.append(edge)
        return np.array(chosen)


class _Panel:
    def __init__(self, axes: Any, walk: Walk, sheet: int) -> None:
        self.axes, self.walk, self.sheet = axes, walk, sheet
        self.loose = self._here(walk.site.loose)[:CELLS_DRAWN]
        tables, loose = (
            np.array([each.area for each in regions], int).reshape(-1, 4)
            for regions in (self._here(walk.site.tables), self.loose)
        )
        self.y = _Axis(tables[:, ::2], loose[:, ::2], 8)
        self.x = _Axis(tables[:, 1::2], loose[:, 1::2], 4)

    def draw(self) -> None:
        axes, rows, columns = self.axes, self.y.ticks(), self.x.ticks()
        name = self.walk.site.sheets[self.sheet]
        axes.set_title(name[:48], loc="left", fontweight="bold")
        axes.set_xticks(self.x(columns + 0.5), [column_letters(int(column)) for column in columns])
        axes.set_yticks(self.y(rows + 0.5), [f"{row + 1:,}" for row in rows])
        axes.xaxis.tick_top()
        axes.tick_params(length=0, labelsize=8, labelcolor=_LOOSE)
        axes.spines[:].set_color("#d0d7de")
        for region in self.loose:
            self._box(region, fc=_LOOSE, ec=_LOOSE, lw=1.5, alpha=0.6)
        self._tables()
        self._looks()
        width, height = self.x.places[-1], self.y.places[-1]
        axes.set(xlim=(-0.02 * width, 1.02 * width), ylim=(1.02 * height, -0.02 * height))

    def _tables(self) -> None:
        """Tables are numbered in the order of the visits, and a caption says what was done."""
        walk, captions = self.walk, []
        visits = enumerate(walk.visits, 1)
        here = [(n, v) for n, v in visits if walk.site.tables[v.table].sheet == self.sheet]
        for number, visit in here[:CELLS_DRAWN]:
            region, colour = walk.site.tables[visit.table], _colour(visit.bot)
            self._box(region, fc=f"{colour}1a", ec=f"{colour}99", lw=1)
            self._line(visit.route, color=colour, lw=2.2, solid_capstyle="round")
            odd = walk.odd[visit.table][:CELLS_DRAWN]
            self._line(odd, color=_ODD, ls="", marker="x", mew=1.6, zorder=5)
            if len(here) <= LABELS:
                row, column = np.add(visit.route[-1], 0.5)
                badge = {"boxstyle": "circle,pad=0.25", "fc": colour, "ec": "white"}
                text = {"color": "white", "weight": "bold", "ha": "center", "va": "center"}
                self.axes.text(self.x(column), self.y(row), number, text, bbox=badge, zorder=4.5)
                done = ", ".join(dict.fromkeys(walk.actions[visit.table]))
                captions.append(f"{number}.  {region.area}:  {done}")
        self.axes.set_xlabel("\n".join(captions), loc="left", ma="left", linespacing=1.5)

    def _looks(self) -> None:
        """A bot's line breaks where it left the sheet."""
        for bot in sorted({look.bot for look in self.walk.path}):
            windows = [look.window for look in self.walk.path if look.bot == bot]
            middles = np.array([np.add(w.area[2:], np.divide(WINDOW, -2)) for w in windows])
            middles[[window.sheet != self.sheet for window in windows]] = np.nan
            colour = _colour(bot)
            self._line(middles, color=colour, ls=":", lw=1, marker="o", ms=4, mfc="white", zorder=4)

    def _here(self, regions: Sequence[Region]) -> list[Region]:
        return [region for region in regions if region.sheet == self.sheet]

    def _box(self, region: Region, **style: Any) -> None:
        top, left, bottom, right = region.area
        self.axes.fill(
            self.x([left, right, right, left]), self.y([top, top, bottom, bottom]), **style
        )

    def _line(self, cells: Any, **style: Any) -> None:
        rows, columns = np.reshape(cells, (-1, 2)).T + 0.5
        self.axes.plot(self.x(columns), self.y(rows), **style)

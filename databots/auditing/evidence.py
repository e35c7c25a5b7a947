"""Each cell's rivals, what they would give, and what speaks for them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from databots.auditing.book import FormulaBook, Value
from databots.auditing.digits import MOST_DIGITS
from databots.auditing.reach import cells_of, counted_twice, reach_of
from databots.auditing.rivals import Origin, Rival, edits, neighbours, relations
from databots.auditing.sheet import Cell, Content, FormulaSheet, Index, Label
from databots.auditing.traits import traits_of
from databots.auditing.trials import Trials, Tried, recurs
from databots.world import Format
from rspn.tables.columns import ERRORS
from rspn.tables.formats import Formula

MOST_RIVALS = 6
Proposer = Callable[[FormulaSheet], Iterable[Rival]]
_LOOKS = (Format.BOLD | Format.ITALIC | Format.SHADED).value


class Evidence(NamedTuple):
    """What the nets are told of a rival. `own` is the cell's present content."""

    # Where it comes from
    down_a_column: float
    copies: float
    copies_across: float
    on_both_sides: float
    share: float
    distance: float
    past_a_heading: float
    looks_like_source: float
    source_is_total: float
    source_before: float
    # What the line says of it
    line_digits: float
    line_hits: float
    line_misses: float
    # What it gives
    agrees: float
    agrees_exactly: float
    agreeing_digits: float
    closeness: float
    gives_zero: float
    fails: float
    off_scale: float
    # What it refers to
    figures: float
    lone_blanks: float
    texts: float
    recurs: float
    aggregate: float
    looks_up: float
    link: float
    literals: float
    counts_twice: float
    # The cell as it is
    typed: float
    worked_out: float
    own_zero: float
    own_error: float
    own_off_scale: float
    own_used: float
    own_copies: float
    own_copies_across: float
    own_lone_blanks: float
    own_texts: float
    own_aggregate: float
    own_counts_twice: float
    year: float
    called_total: float
    called_derived: float
    called_total_across: float
    called_derived_across: float
    # The two formulas side by side
    same_skeleton: float
    same_literals: float
    more_literals: float
    same_cells: float
    shared_cells: float
    lacks_cells: float
    lacks_figures: float
    extra_cells: float
    extra_figures: float
    # A formula that is overwritten or slips leaves cells that nothing uses
    takes_unused: float
    takes_unused_in_line: float
    takes_unused_results: float
    leaves_unused: float


EVIDENCE = (*(origin.name.lower() for origin in Origin), *Evidence._fields)


@dataclass
class Contest:
    """The cells of a sheet that have rivals. `evidence` is [cells, MOST_RIVALS, EVIDENCE]."""

    sheet: FormulaSheet
    indices: list[Index]
    rivals: list[list[Tried]]
    evidence: NDArray[np.float32]
    explained: set[Cell]
    """Those whose value some formula would give."""


def contest_of(book: FormulaBook, sheet: FormulaSheet, ideas: Proposer) -> Contest:
    trials = Trials(book, sheet)
    if sheet.formulas:
        neighbours(sheet, trials.trial)
    for rival in (*edits(book, sheet), *relations(sheet), *ideas(sheet)):
        trials.trial(rival)
    rivals = {index: tried[:MOST_RIVALS] for index, tried in trials.kept.items() if tried}
    evidence = np.zeros((len(rivals), MOST_RIVALS, len(EVIDENCE)), np.float32)
    for row, tried in zip(evidence, rivals.values(), strict=True):
        row[: len(tried)] = [_evidence(trials, each) for each in tried]
    return Contest(sheet, list(rivals), list(rivals.values()), evidence, trials.explained)


def _evidence(trials: Trials, tried: Tried) -> list[float]:
    sheet, (rival, value, agrees, reach, cells) = trials.sheet, tried
    index, axis, source, formula = rival.at, rival.axis, rival.source, rival.formula
    cell, own_value, is_typed = sheet.cell(index), sheet.value(index), sheet.is_typed[index]
    own = Formula(("",)) if is_typed else sheet.formulas[cell]
    traits, own_traits, line = traits_of(formula), traits_of(own), trials.line(rival)
    own_reach, own_cells = reach_of(trials.book, sheet, cell, own), cells_of(sheet, cell, own)
    lacking, extra = (cells - own_cells, own_cells - cells) if own_cells else (set(), set())
    copied = source if rival.origin is Origin.NEIGHBOUR else None
    gap, model = _gap(value, own_value), sheet.value(copied) if copied else None
    taken, left = _figures(sheet, cells - own_cells), _figures(sheet, extra)
    taken, left = ([x for x in figures if len(x) == 2] for figures in (taken, left))
    unused = [x for x in taken if not sheet.uses[x]]
    facts = Evidence(
        down_a_column=axis == 0,
        copies=_log(sheet.copies[axis][copied]) if copied else 0,
        copies_across=_log(sheet.copies[1 - axis][copied]) if copied else 0,
        on_both_sides=rival.on_both_sides,
        share=rival.share,
        distance=_log(abs(source[0] - index[0]) + abs(source[1] - index[1])) if source else 0,
        past_a_heading=rival.headings > 0,
        looks_like_source=bool(source)
        and sheet.window.flags[source] & _LOOKS == sheet.window.flags[index] & _LOOKS,
        source_is_total=bool(source)
        and sheet.labels[1 - axis if copied else axis][source] == Label.TOTAL,
        source_before=bool(source) and source < index,  # type: ignore[operator]
        line_digits=_log(trials.line_digits[line]),
        line_hits=_log(trials.line_votes[*line, True]),
        line_misses=_log(trials.line_votes[*line, False]),
        agrees=agrees,
        agrees_exactly=agrees and gap < 1e-9,
        agreeing_digits=agrees * trials.digits[index] / MOST_DIGITS,
        closeness=min(1, -math.log10(gap + 1e-9) / 3),
        gives_zero=value == 0,
        fails=value is None or value in ERRORS,
        off_scale=_off_scale(value, model),
        figures=_log(reach.figures),
        lone_blanks=reach.lone_blanks / len(formula.references),
        texts=reach.texts + reach.lone_texts > 0,
        recurs=recurs(rival),
        aggregate=traits.is_aggregate,
        looks_up=traits.looks_up,
        link=traits.skeleton == "=@",
        literals=bool(traits.literals),
        counts_twice=bool(counted_twice(sheet, cell, formula)),
        typed=is_typed,
        worked_out=is_typed and cell in sheet.formulas,
        own_zero=own_value == 0,
        own_error=sheet.content[index] == Content.ERROR,
        own_off_scale=_off_scale(own_value, model),
        own_used=sheet.uses[index] > 0,
        own_copies=_log(sheet.copies[axis][index]),
        own_copies_across=_log(sheet.copies[1 - axis][index]),
        own_lone_blanks=own_reach.lone_blanks / max(1, len(own.references)),
        own_texts=own_reach.texts + own_reach.lone_texts > 0,
        own_aggregate=own_traits.is_aggregate,
        own_counts_twice=bool(counted_twice(sheet, cell, own)),
        year=sheet.is_year[index],
        called_total=sheet.labels[axis][index] == Label.TOTAL,
        called_derived=sheet.labels[axis][index] == Label.DERIVED,
        called_total_across=sheet.labels[1 - axis][index] == Label.TOTAL,
        called_derived_across=sheet.labels[1 - axis][index] == Label.DERIVED,
        same_skeleton=traits.skeleton == own_traits.skeleton,
        same_literals=not is_typed and traits.literals == own_traits.literals,
        more_literals=len(own_traits.literals) > len(traits.literals),
        same_cells=cells == own_cells,
        shared_cells=len(cells & own_cells) / max(1, len(cells | own_cells)),
        lacks_cells=_log(len(lacking)),
        lacks_figures=_log(len(_figures(sheet, lacking))),
        extra_cells=_log(len(extra)),
        extra_figures=_log(len(_figures(sheet, extra))),
        takes_unused=len(unused) / max(1, len(taken)),
        takes_unused_in_line=sum(not sheet.is_used[int(x[0] == index[0])][x] for x in taken)
        / max(1, len(taken)),
        takes_unused_results=any(sheet.family[x] >= 0 for x in unused),
        leaves_unused=sum(sheet.uses.item(x) == 1 for x in left) / max(1, len(left)),
    )
    return [*(rival.origin is origin for origin in Origin), *facts]


def _figures(sheet: FormulaSheet, cells: set[tuple]) -> list[tuple]:
    return [x for x in cells if len(x) > 2 or sheet.content.item(x) == Content.NUMBER]


def _off_scale(value: Value, model: Value) -> float:
    """From 0 for the same size to 1 for a hundredfold. Another sign counts as tenfold."""
    if isinstance(value, float) and isinstance(model, float) and value and model:
        decades = abs(math.log10(abs(value)) - math.log10(abs(model))) + (value * model < 0)
        return math.sqrt(min(1.0, decades / 2))
    return 0.0


def _log(count: float) -> float:
    """0 for none, and 1 from 20 on, so that no real sheet lies beyond what the nets have seen."""
    return min(1.0, math.log1p(count) / 3)


def _gap(value: Value, own: Value) -> float:
    """The difference of two values, from 0 to 1."""
    if isinstance(value, float) and isinstance(own, float):
        return min(1.0, abs(value - own) / max(abs(value), abs(own), 1e-9))
    return float(value != own)

"""Slips among a table's words, as findings, and what they say of the detector's."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from numpy.typing import NDArray

from databots.perception import FoundTable
from databots.scanning.findings import Fault, Finding
from databots.words import Slip, check_words

_IMPACTS = {Fault.SPELLING: 0.35, Fault.BROKEN_RULE: 0.45}


def with_words(
    found: FoundTable, cells: Mapping[str, NDArray[Any]], odd: Iterable[Finding], seed: int
) -> list[Finding]:
    """The `odd` values and the slips in words, with the better account of each cell first.

    `cells` has each column's values in the data rows. A value that a rule vouches for is rare and
    not odd. A misspelt label misleads the detector about the other labels of its row.
    """
    rows = found.rows[~found.totals]
    slips, vouched = check_words(found.table.take(~found.totals), seed)
    words = list(_findings(slips, rows.tolist(), cells))
    texts = {name for name, column in found.table.columns.items() if column.amounts is None}
    in_text = [finding for finding in words if finding.column in texts]
    misled = {finding.row for finding in in_text}
    odd = [x for x in odd if not vouched[str(x.column)][rows.searchsorted(x.row)]]
    odd = [x for x in odd if x.row not in misled or x.column not in texts]
    named_slips = [x for x in odd if x.cause is not None]  # such as a slipped point
    return in_text + named_slips + words + odd


def _findings(
    slips: list[Slip], rows: list[int], cells: Mapping[str, NDArray[Any]]
) -> Iterator[Finding]:
    for slip in slips:
        kind, own = Fault.BROKEN_RULE if slip.breaks_rule else Fault.SPELLING, cells[slip.column]
        value = own.item(slip.row)
        yield Finding(
            rows[slip.row],
            slip.column,
            kind,
            slip.why,
            value if value == value else None,
            slip.text if slip.like is None else own.item(slip.like),
            probability=slip.probability,
            impact=_IMPACTS[kind],
            cause=slip.cause,
        )

"""Missing and wrong formulas: beside published tools, by ablation, on correct models, in time."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import databots
from benchmarks.audit_models import financial_model, ledger, save
from benchmarks.audit_mutants import Mutant, mutants
from benchmarks.timing import print_table
from databots.auditing import Content, FormulaSheet, audit
from databots.auditing.auditing import THRESHOLD
from databots.auditing.book import FormulaBook
from databots.auditing.evidence import EVIDENCE, Contest, contest_of
from databots.auditing.imaginer import Ideas
from databots.auditing.nets import shipped
from databots.auditing.rivals import Origin, Rival
from databots.auditing.rivals.moves import moves_of
from databots.auditing.scoring import scored
from databots.pretraining.workbooks.generate import Generated, generate
from databots.world import Area, open_book
from rspn.tables import cell_name

TEST_SEEDS = range(2_000_000, 2_000_250)
MUTANTS_A_WORKBOOK = 32
_FIGURES = (Content.NUMBER, Content.ERROR)
Cells = set[tuple[str, str, str]]
"""File, sheet and cell."""
Method = Callable[[Contest], np.ndarray]


def _rule(test: Callable[[dict[str, np.ndarray]], np.ndarray]) -> Method:
    def flags(contest: Contest) -> np.ndarray:
        facts = dict(zip(EVIDENCE, contest.evidence.transpose(2, 0, 1), strict=True))
        return test(facts).any(1)

    return flags


def _between(x: dict[str, np.ndarray]) -> np.ndarray:
    return x["on_both_sides"] > 0


def _gives_it(x: dict[str, np.ndarray]) -> np.ndarray:
    """A typed number that a formula gives, in a line where about four digits or more agree."""
    return (x["typed"] * x["agrees"] > 0) & (x["line_digits"] > 0.5)


def _edited(x: dict[str, np.ndarray]) -> np.ndarray:
    return (
        x["once"] + x["unpatched"] + x["longer"] * (1 - x["source_before"] * (x["share"] > 0.3)) > 0
    )


def _critic(contest: Contest) -> np.ndarray:
    return shipped().pick(torch.from_numpy(contest.evidence))[1].sigmoid().numpy() >= THRESHOLD


def _reader(contest: Contest) -> np.ndarray:
    return np.array([x.probability >= THRESHOLD for x in scored(shipped(), [contest])[0]])


METHODS = {
    "Rule: unlike two equal neighbours": _rule(_between),
    "Rule: that, or typed where a formula gives it": _rule(lambda x: _between(x) | _gives_it(x)),
    "Rule: those, or a range to edit": _rule(lambda x: _between(x) | _gives_it(x) | _edited(x)),
    "The critic alone": _critic,
    "The critic and the reader": _reader,
}


def scores(found: Cells, true: Cells) -> list[str]:
    """Precision, recall and F1 by cell, and the mean F1 of the workbooks that have faults."""

    def f1(file: str | None = None) -> float:
        a, b = ({x for x in cells if file in (None, x[0])} for cells in (found, true))
        return 2 * len(a & b) / (len(a) + len(b))

    hits, by_workbook = len(found & true), np.mean([f1(file) for file in {x[0] for x in true}])
    return [f"{x:.2f}" for x in (hits / max(1, len(found)), hits / len(true), f1(), by_workbook)]


def flagged(contests: list[tuple[str, Contest]], method: Method) -> Cells:
    return {
        (file, contest.sheet.name, cell_name(*contest.sheet.cell(index)))
        for file, contest in contests
        if contest.indices
        for index, is_flagged in zip(contest.indices, method(contest), strict=True)
        if is_flagged
    }


def real(folder: Path, files: list[str]) -> None:
    labels, peers = (pd.read_csv(folder / name, dtype=str) for name in ("errors.csv", "peers.csv"))

    def cells(frame: pd.DataFrame) -> Cells:
        return set(frame[frame.file.isin(files)][["file", "sheet", "cell"]].itertuples(False, None))

    contests, whole = [], set()
    for file in files:
        book = open_book(folder / file, hidden=True)
        whole |= {(file, x.sheet, cell_name(*x.cell)) for x in audit(book).faults}
        formulas = FormulaBook(book.whole)
        sheets = [x for page in book.pages if (x := formulas.sheet(page.name)) and all(x.shape)]
        contests += [(file, contest_of(formulas, sheet, shipped().ideas)) for sheet in sheets]
    found = {name: flagged(contests, method) for name, method in METHODS.items()}
    found["Those and odd paddings, as shipped"] = whole
    padded = {(file, x.sheet.name, cell) for file, x in contests for cell in _padded(x.sheet)}
    found["Those and every padded range"] = whole | padded
    found |= {tool: cells(frame) for tool, frame in peers.groupby("tool")}
    rows = [[name, *scores(own, cells(labels))] for name, own in found.items()]
    print_table(["", "Precision", "Recall", "F1", "By workbook"], rows)
    wrong = cells(labels[labels.kind == "wrong formula"])
    padded &= wrong
    print(f"{len(padded)} of {len(cells(labels))} labels are of a range that ends in no number.\n")


def _padded(sheet: FormulaSheet) -> Iterator[str]:
    """The formulas with a range whose first or last cell is a spacer or a heading."""
    for cell, formula in sheet.formulas.items():
        for top, left, bottom, right in (x.area(*cell) for x in formula.references if not x.prefix):
            ends = Area(top, left, top + 1, left + 1), Area(bottom - 1, right - 1, bottom, right)
            held = [sheet.content[sheet.slices(end)] for end in ends]
            if ends[0] != ends[1] and not all(np.isin(x, _FIGURES).any() for x in held):
                yield cell_name(*cell)


def _every_move(sheet: FormulaSheet) -> Iterator[Rival]:
    """The plain way to do the imaginer's job: each move onto a number that nothing uses."""
    is_unused = (sheet.content == Content.NUMBER) & (sheet.uses == 0)
    for moves in moves_of(sheet):
        for reference, move in np.argwhere(moves.features.any(-1)).tolist():
            index, formula = moves.indices[reference], moves.formula(reference, move)
            area = formula.references[moves.numbers[reference]].area(*sheet.cell(index))
            if is_unused[sheet.slices(area)].any():
                yield Rival(
                    index, formula, Origin.IMAGINED, 1 - moves.axes.item(reference), share=0.5
                )


def ablation(sheets: dict[str, Generated | Mutant], labelled: Cells = frozenset()) -> None:
    """Of each net, on sheets with planted faults. Cells already `labelled` do not count."""
    true = {(key, x.sheet.name, cell_name(*cell)) for key, x in sheets.items() for cell in x.true}
    proposers = {
        "": shipped().ideas,
        "Without the imaginer": lambda sheet: (),
        "A rule in the imaginer's place": _every_move,
        "The imaginer without noise": Ideas(shipped().imaginer, rounds=1),
    }
    rows = []
    for title, ideas in proposers.items():
        contests = [(key, contest_of(x.book, x.sheet, ideas)) for key, x in sheets.items()]
        for name, method in ({title: _reader} if title else METHODS).items():
            found = flagged(contests, method) - (labelled - true)
            rows.append([name, len(found & true), len(found - true), *scores(found, true)])
    print_table(
        [f"{len(true)} faults", "Found", "Others", "Precision", "Recall", "F1", "By sheet"], rows
    )


def generated(seeds: range = TEST_SEEDS) -> None:
    ablation({str(seed): generate(seed) for seed in seeds})


def planted(folder: Path, files: list[str]) -> None:
    labels, sheets, labelled = pd.read_csv(folder / "errors.csv", dtype=str), {}, set()
    for file in files:
        own = labels[labels.file == file]
        for number, mutant in enumerate(mutants(folder / file, MUTANTS_A_WORKBOOK)):
            sheets[key := f"{file} {number}"] = mutant
            labelled |= {(key, *cell) for cell in zip(own.sheet, own.cell, strict=True)}
    ablation(sheets, labelled)


def correct_models(folder: Path, count: int = 20) -> None:
    paths = (save(financial_model(seed), folder / f"{seed}.xlsx") for seed in range(count))
    noisy = sum(len(databots.scan(path).findings) > 0 for path in paths)
    print(f"{noisy} of {count} correct financial models have a finding.\n")


def seconds(path: Path) -> float:
    start = time.perf_counter()
    databots.scan(path, hidden=True)
    return time.perf_counter() - start


def main(data: Path | None) -> None:
    generated()
    with tempfile.TemporaryDirectory() as folder:
        correct_models(Path(folder))
        large = save(ledger(100_000), Path(folder, "ledger.xlsx"))
        print(f"A scan of 100,000 formulas takes {seconds(large):.1f} s.\n")
    if data:
        files = sorted(path.name for path in (data / "audits").glob("*.xlsx"))
        held_out = files[2::3]
        development = sorted({*files} - {*held_out})
        for title, part in ("Development", development), ("Held out", held_out), ("All", files):
            print(f"{title}: {len(part)} workbooks\n")
            real(data / "audits", part)
            if part is not files:
                planted(data / "audits", part)
        times = [seconds(data / "audits" / file) for file in files]
        print(
            f"A warm scan takes {np.median(times):.2f} s in the median, {max(times):.1f} s at most."
        )

"""The fovea beside a sweep, the planner beside a search, and a colony beside its first generation.

Settings were chosen with seeds from 100 up. Everything here is drawn from lower ones.
"""

import math
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import xlsxwriter

import databots
from benchmarks.timing import print_table
from databots.bot import WINDOW, Crew, Region, Site, maze_planner, shipped, situation_of
from databots.bot.maze import Maze, pathfinder
from databots.bot.nerves import nervous_system
from databots.colony.foraging import MISSED, POPULATION, Foraging, evolve
from databots.colony.layouts import random_layout
from databots.pretraining.demonstrations import KINDS, distances, obstacle_map
from rspn.runs.seeding import seeded
from rspn.tables.cell_names import Area

SHEETS, MAPS, WORKBOOKS, SEEDS = 100, 60, 16, range(5)


def main(data: Path) -> None:
    fovea()
    planner()
    colony()


def fovea() -> None:
    """One table of 50 by 8 at a random place, among stray cells."""
    rows, random, crew = [], np.random.default_rng(0), Crew()
    for height, width, strays in ((500, 50, 20), (5000, 200, 200), (1_048_576, 16_384, 200)):
        looks, sweeps, skips = [], [], []
        for _ in range(SHEETS):
            top, left = random.integers((height - 50, width - 8)).tolist()
            table = Region(0, Area(top, left, top + 50, left + 8))
            cells = random.integers((height, width), size=(strays, 2)).tolist()
            walk = crew.explore(
                Site(["Sheet"], [table], [Region.of_cell(0, c) for c in cells]), _clean
            )
            looks.append(walk.looks if walk.path[-1].window.overlaps(table) else math.inf)
            across = math.ceil(max(left + 8, *(column + 1 for _, column in cells)) / WINDOW[1])
            goal, *filled = (np.array([(top, left), *cells]) // WINDOW) @ (across, 1)
            sweeps.append(goal + 1)
            skips.append(len({window for window in filled if window < goal}) + 1)
        fovea, sweep, skipping = (f"{np.mean(each):,.1f}" for each in (looks, sweeps, skips))
        rows.append([f"{height:,} × {width:,}", strays, fovea, max(looks), sweep, skipping])
    print_table(["Sheet", "Strays", "Fovea", "Its worst", "Sweep", "Skipping sweep"], rows)


def _clean(table: int) -> list:
    return []


def planner() -> None:
    rows, random = [], np.random.default_rng(0)
    maps = {kind: [obstacle_map(random, kind) for _ in range(MAPS)] for kind in KINDS}
    mixed = [each for kind in KINDS for each in maps[kind][: MAPS // 6]]
    larger = [obstacle_map(random, kind, 24) for kind in KINDS for _ in range(MAPS // 12)]
    with seeded(0):
        untrained = pathfinder()
    trained = shipped("pathfinder")
    trials = [(kind, maps[kind], maze_planner(trained)) for kind in KINDS] + [
        ("mixed, 24 × 24", larger, maze_planner(shipped("pathfinder", 24), 24)),
        ("mixed, one idea without noise", mixed, maze_planner(trained, ideas=1)),
        ("mixed, an untrained imaginer", mixed, maze_planner(untrained)),
    ]
    for name, cases, net in trials:
        ratios = moves_made(net, cases) / [distances(b, goal)[start] for b, start, goal in cases]
        reached = np.isfinite(ratios)
        shares = [f"{x.mean():.0%}" for x in (reached, ratios <= 1.2)]
        rows.append([name, len(cases), *shares, f"{ratios[reached].mean():.3f}"])
    print_table(["Maps", "Count", "Reached", "Within 1.2×", "Mean length ÷ shortest"], rows)


@torch.no_grad()
def moves_made(net, cases) -> np.ndarray:
    """The planner chooses each move afresh. Infinite where 5 sides' worth were not enough."""
    side, state = len(cases[0][0]), None
    world, situations = Maze(side), torch.stack([situation_of(*case) for case in cases])
    moves, active = np.full(len(cases), np.inf), np.arange(len(cases))
    for move in range(1, 5 * side + 1):
        signals, state = net(situations[:, None], state=state)
        outcome, _ = world.step((situations, signals["planner.action"][:, 0]), None)
        situations[:, :3] = outcome["next"][:, :3]  # footprints are only imagined
        going = situations[:, :2].any(1).numpy()
        moves[active[~going]] = move
        if not going.any():
            break
        situations, active = situations[going], active[going]
        state = {name: part[going] for name, part in state.items()}
    return moves


def colony() -> None:
    """Each workbook is written, surveyed and scanned once. Every nervous system then walks it."""
    random, rows = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        books = []
        for number in range(WORKBOOKS):
            path = Path(folder, f"{number}.xlsx")
            planted = write_workbook(path, random)
            walk = databots.Colony().scan(path).walk
            on_sheet = {name: number for number, name in enumerate(walk.site.sheets)}
            books.append((walk, [Region.of_cell(on_sheet[name], cell) for name, cell in planted]))
        print(f"{sum(len(faults) for _, faults in books)} faults in {WORKBOOKS} workbooks\n")
        for seed in SEEDS:
            task, start = Remembering(), time.process_time()
            out = Path(folder, f"run{seed}")
            evolved = evolve(nervous_system(), out, task=task, seed=seed).net
            seconds = time.process_time() - start
            first = looks_needed(task.members, books)
            best, last = (looks_needed([net], books) for net in (task.best, evolved))
            ratios = [f"{last[0] / before[0]:.2f}" for before in (first, best)]
            rows.append([seed, *map(shown, (first, best, last)), *ratios, seconds])
    for name, net in (("founder", nervous_system()), ("shipped", shipped("nerves"))):
        print(f"{name}: {shown(looks_needed([net], books))}\n")
    heads = ["Generation 1", "Its fittest", "Evolved", "÷ generation 1", "÷ its fittest"]
    print_table(["Seed", *heads, "CPU s to evolve"], rows)


class Remembering(Foraging):
    """Keeps the first generation's `members`, and the `best` of them by its fitness."""

    members = None

    def outputs(self, net, batch, population=None):
        outputs = super().outputs(net, batch, population)
        if population and self.members is None:
            self.members = [nervous_system().eval() for _ in range(POPULATION)]
            for number, member in enumerate(self.members):
                own = {n: w[number * len(w) // POPULATION] for n, w in population.items()}
                member.load_state_dict(member.state_dict() | own)
            losses = (outputs["looks"] + MISSED * outputs["missed"]).view(POPULATION, -1).sum(1)
            self.best = self.members[losses.argmin()]
        return outputs


def shown(needed: tuple[float, float]) -> str:
    return "{:.0f} ({:.0%})".format(*needed)


def write_workbook(path: Path, random: np.random.Generator) -> list:
    """Tables of related numbers. Each fault is a decimal point that slipped by two places."""
    site, faults = random_layout(random)
    with xlsxwriter.Workbook(path) as book:
        pages = [book.add_worksheet(name) for name in site.sheets]
        for (sheet, (top, left, bottom, right)), cells in zip(site.tables, faults, strict=True):
            shape = (bottom - top - 1, right - left)
            values = random.uniform(50, 100, (shape[0], 1)) * random.uniform(1, 9, shape[1])
            values *= random.normal(1, 0.02, shape)
            for row, column in cells:
                values[row - top - 1, column - left] *= 100
            pages[sheet].write_row(top, left, [f"Measure {n + 1}" for n in range(shape[1])])
            for row, numbers in enumerate(values.round(1).tolist(), top + 1):
                pages[sheet].write_row(row, left, numbers)
        for sheet, (row, column, *_) in site.loose:
            pages[sheet].write(row, column, "to check")
    names = [site.sheets[table.sheet] for table in site.tables]
    return [(name, cell) for name, cells in zip(names, faults, strict=True) for cell in cells]


def looks_needed(nets, books) -> tuple[float, float]:
    """The mean looks of two bots on a workbook, and the share of faults that a window covered.

    Several nets take the workbooks in turn.
    """
    looks, found = [], []
    for turn in range(max(len(nets), len(books))):
        net, (scanned, faults) = nets[turn % len(nets)], books[turn % len(books)]
        walk = Crew(net, bots=2).explore(scanned.site, scanned.odd.__getitem__)
        looks.append(walk.looks)
        found += [any(fault.overlaps(look.window) for look in walk.path) for fault in faults]
    return float(np.mean(looks)), float(np.mean(found))

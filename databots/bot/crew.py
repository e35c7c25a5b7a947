"""Bots at work: plain code that carries out the looks, moves and actions that they choose."""

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from databots.bot.chores import ACTIONS, HEAVIEST, chore_planner
from databots.bot.ground import Ground, beacons, fault_beacons, window_at
from databots.bot.nerves import Gaze
from databots.bot.routes import Router
from databots.bot.shipped import shipped
from databots.bot.site import Cell, Look, Region, Site, Visit, Walk
from databots.creativity import SEEDS
from rspn.errors import InputError
from rspn.files import PathLike
from rspn.network import Network
from rspn.runs import load

Examine = Callable[[int], Sequence[Cell]]
"""Learns and scores the table of this number, and gives its odd cells, oddest first."""
Assignment = tuple[Site, Sequence[Sequence[Cell]], bool]
"""The arguments of `Crew.assign`."""

MAX_BOTS = 64
LOOKS, FRUITLESS_LOOKS = 400, 120
"""A bot's most in a workbook, and in a row. Then it takes its remaining tables in order."""
CAPACITY = 20_000
"""The cells that one bot should carry."""


class Crew:
    """Bots that share out a site's tables, and walk to each.

    Args:
        run: A run folder or a network with their nervous system. None takes the shipped one.
        bots: How many there are at first.
        most: How many there may be once busy bots have cloned themselves.
        seed: Seeds the noise that moves their gaze.
    """

    def __init__(
        self, run: PathLike | Network | None = None, bots: int = 1, most: int = 1, seed: int = 0
    ) -> None:
        if not 1 <= bots <= MAX_BOTS:
            raise InputError(f"There may be 1 to {MAX_BOTS} bots, not {bots}.")
        if run is not None:
            self.nerves = _nerves_of(run)
        self.loads, self.most, self.seed = [0.0] * bots, most, seed
        self._choices: dict[tuple[float, ...], str] = {}
        self.assigned: list[Assignment] = []
        self._walks: list[Walk] = []

    @functools.cached_property
    def nerves(self) -> Network:
        """The nervous system that all the bots share."""
        return shipped("nerves")

    @functools.cached_property
    def _planner(self) -> Network:
        return chore_planner(shipped("habits"))

    def assign(
        self, site: Site, odd: Sequence[Sequence[Cell]], archive: bool = False
    ) -> Callable[[], Walk]:
        """Give the crew a site whose odd cells are already known.

        Args:
            site: The layout to walk.
            odd: For each table, the (row, column) of its odd cells.
            archive: Whether the bots also archive each table's rows.

        Returns:
            A function that gives the walk. Nothing is walked until it is called.
        """
        self.assigned.append((site, odd, archive))
        return functools.partial(self._walk, len(self.assigned) - 1)

    def walks(self) -> list[Walk]:
        """Of every site assigned. They are walked in order, since loads and clones carry over."""
        for site, odd, archive in self.assigned[len(self._walks) :]:
            self._walks.append(self.explore(site, odd.__getitem__, archive))
        return self._walks

    def _walk(self, index: int) -> Walk:
        return self.walks()[index]

    def explore(self, site: Site, examine: Examine, archive: bool = False) -> Walk:
        """Share out the tables, and let each bot see to its own. Each is examined once.

        Args:
            site: The layout to walk.
            examine: Given a table's index, it returns the (row, column) of that table's odd cells.
            archive: Whether the bots also archive each table's rows.

        Returns:
            The bots' paths and actions, which `draw_replay` draws.
        """
        self.nerves.engine = "eager"  # a walk is over before a kernel would have loaded
        shares = share_out(site.tables, self.loads)
        shift = _Shift(self, Walk(site), examine, archive)
        for number, share in enumerate(shares):
            shift.bots.append(
                _Bot(number, share, Gaze(self.nerves, np.array([(self.seed + number) % SEEDS])))
            )
        for bot in shift.bots:  # clones join the end
            if bot.tables:
                shift.work(bot)
        return shift.walk

    @torch.no_grad()
    def choose(self, due: Sequence[bool], bot: int) -> str:
        """The planner's next action. It is asked once about each situation.

        Args:
            due: Whether each chore is still to do.
            bot: The bot's index. Its load is part of the situation.

        Returns:
            The action's name.
        """
        load = self.loads[bot] / CAPACITY if len(self.loads) < self.most else 0
        situation = (*map(float, due), min(round(load, 1), HEAVIEST))
        if situation not in self._choices:
            signals, _ = self._planner(torch.tensor([[situation]]))
            self._choices[situation] = ACTIONS[signals["planner.action"].argmax()]
        return self._choices[situation]


def share_out(tables: Sequence[Region], loads: list[float]) -> list[list[int]]:
    """Each table goes to the bot with the least load, largest first. Adds to `loads`."""
    shares: list[list[int]] = [[] for _ in loads]
    for table in sorted(range(len(tables)), key=lambda table: -tables[table].cells):
        bot = loads.index(min(loads))
        shares[bot].append(table)
        loads[bot] += tables[table].cells
    return shares


def _nerves_of(run: PathLike | Network) -> Network:
    net = copy.deepcopy(run) if isinstance(run, Network) else load(run).net
    usual = shipped("nerves").wiring
    if (
        net.wiring.inputs != usual.inputs
        or net.wiring.signals.get("fovea") != usual.signals["fovea"]
    ):
        name = "This network" if isinstance(run, Network) else run
        raise InputError(f"{name} is not a nervous system. databots colony --evolve RUN saves one.")
    return net.eval()


@dataclass
class _Bot:
    number: int
    tables: list[int]
    """Those that it has yet to visit."""
    gaze: Gaze
    sheet: int = 0
    cell: Cell = (0, 0)


@dataclass
class _Shift:
    """A crew's work on one site."""

    crew: Crew
    walk: Walk
    examine: Examine
    archive: bool
    bots: list[_Bot] = field(default_factory=list)
    router: Router = field(default_factory=Router)

    def work(self, bot: _Bot) -> None:
        site, own = self.walk.site, np.array(bot.tables)
        ground = Ground(np.array([beacons([site.tables[table] for table in own], site.loose)]))
        fruitless = 0
        for _ in range(LOOKS):
            window = window_at(bot.gaze.places[0])
            self.walk.path.append(Look(bot.number, window))
            met = ground.look(bot.gaze.places)
            for table in own[met[0, : len(own)]].tolist():
                if table in bot.tables:  # or a clone has just taken it
                    self.visit(bot, table, self.route(bot, site.tables[table], window.area[:2]))
                    ground.met[0, : len(own)] = ~np.isin(own, bot.tables)
                    ground.add(fault_beacons(site.tables[table], self.walk.odd[table]))
                    ground.look(bot.gaze.places)
            fruitless = 0 if met.any() else fruitless + 1
            if fruitless == FRUITLESS_LOOKS or not ground.left.any():
                break
            bot.gaze.move(ground, met)
        bot.tables.sort()
        while bot.tables:
            self.visit(bot, bot.tables[0], [site.tables[bot.tables[0]].area[:2]])

    def route(self, bot: _Bot, table: Region, window: Cell) -> list[Cell]:
        """All other tables are in the way. To another sheet, a bot jumps."""
        if table.sheet != bot.sheet:
            return [table.nearest(window)]
        obstacles = self.walk.site.tables
        return self.router.route(bot.sheet, bot.cell, table.nearest(bot.cell), obstacles)

    def visit(self, bot: _Bot, table: int, route: list[Cell]) -> None:
        bot.tables.remove(table)
        bot.sheet, bot.cell = self.walk.site.tables[table].sheet, route[-1]
        self.walk.visits.append(Visit(bot.number, table, route))
        due, done = {"learn": True, "mark": False, "archive": self.archive}, []
        while (action := self.crew.choose(list(due.values()), bot.number)) != "leave":
            done.append(action)
            if action == "clone":
                self.clone(bot)
                continue
            due[action] = False
            if action == "learn":
                self.walk.odd[table] = self.examine(table)
                due["mark"] = len(self.walk.odd[table]) > 0
        self.walk.actions[table] = tuple(done)

    def clone(self, bot: _Bot) -> None:
        """The clone starts where its parent is, with half its load and every other table."""
        loads = self.crew.loads
        loads[bot.number] /= 2
        loads.append(loads[bot.number])
        number, given = len(loads) - 1, bot.tables[::2]
        del bot.tables[::2]
        self.bots.append(_Bot(number, given, copy.copy(bot.gaze), bot.sheet, bot.cell))

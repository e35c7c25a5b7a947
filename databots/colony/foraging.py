"""The task on which a colony's nervous system evolves: meet every table and fault in few looks."""

import copy
import sys
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from databots.bot import Gaze, Ground, beacons, fault_beacons, nervous_system, share_out
from databots.colony.layouts import Layout, random_layout
from rspn.files import PathLike
from rspn.graph import positive, register
from rspn.network import Network
from rspn.runs import Run
from rspn.training import Batch, Outputs, Task, train

PATIENCE = 120
"""The looks that a bot gets. Each table or fault that it has not met by then costs MISSED more."""
MISSED = 20
POPULATION, WORKBOOKS, JUDGED, GENERATIONS = 48, 8, 96, 60
_TABLES_A_CASE = 12


@register("databots.foraging")
class Foraging(Task):
    """`bots` bots share each workbook, and a case is one bot's share. The loss is their looks.

    A table's faults come into sight when the bot reaches the table, as a scan's findings do.
    Half the workbooks are drawn from `known` layouts if any are given, and the rest are generated.
    """

    differentiable = False
    output_size = 3
    start: Network | None = None
    """The nervous system before evolution, for the test to score beside the new one."""

    def __init__(self, bots: int = 2, known: Sequence[Layout] = ()) -> None:
        self.bots, self.known = positive("bots", bots), [each for each in known if each[0].tables]
        self.inputs = dict(nervous_system().wiring.inputs)

    def sample(self, size: int) -> Batch:
        random = np.random.default_rng(np.random.randint(2**31))
        layouts = [
            self.known[random.integers(len(self.known))]
            if self.known and number % 2
            else random_layout(random)
            for number in range(size)
        ]
        shares = [
            _ground(layout, random.permutation(share)[:_TABLES_A_CASE].tolist())
            for layout in layouts
            for share in share_out(layout[0].tables, [0.0] * self.bots)
            if share
        ]
        grounds = torch.nn.utils.rnn.pad_sequence(shares, batch_first=True)
        seeds = torch.from_numpy(random.integers(2**20, size=(len(shares), 1)))
        # The trainer prices a generation by the first input's length: at 1, a step buys one.
        return Batch({"seed": seeds, "ground": grounds}, len(shares) / size)

    def validation(self) -> Iterable[Batch]:
        return [self.sample(JUDGED)]

    def test(self, net: Network) -> dict[str, float]:
        batch = self.sample(JUDGED)
        nets = {"": net} | ({"starting_": self.start} if self.start else {})
        return {
            prefix + name: score
            for prefix, each in nets.items()
            for name, score in self.scores(self.outputs(each, batch), batch).items()
        }

    def outputs(self, net: Network, batch: Batch, population: Outputs | None = None) -> Outputs:
        ground = Ground(batch.inputs["ground"].cpu().numpy())
        gaze = Gaze(net, batch.inputs["seed"][:, 0].cpu().numpy(), population)
        looks, missed, active = np.zeros(batch.cases), ground.left, np.arange(batch.cases)
        for _ in range(PATIENCE):
            looks += missed > 0
            met = ground.look(gaze.places)
            missed[active] = ground.left
            busy = np.flatnonzero(missed[active])
            if not len(busy):
                break
            gaze.move(ground, met)
            if len(busy) < 0.75 * len(active):  # those that have finished need cost no more
                ground.keep(busy)
                gaze.keep(busy)
                active = active[busy]
        return {"looks": torch.from_numpy(looks), "missed": torch.from_numpy(missed)}

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        """For each workbook. The target is how many cases a workbook makes."""
        return (outputs["looks"] + MISSED * outputs["missed"]).mean() * batch.target

    def scores(self, outputs: Outputs, batch: Batch) -> dict[str, float]:
        return {name: float(values.mean()) * batch.target for name, values in outputs.items()}


def _ground(layout: Layout, share: list[int]) -> Tensor:
    site, faults = layout
    rows = beacons([site.tables[table] for table in share], site.loose)
    for number, table in enumerate(share):
        rows += fault_beacons(site.tables[table], faults[table], after=number)
    return torch.tensor(rows, dtype=torch.float64)


def evolve(
    net: Network,
    out: PathLike | None,
    generations: int = GENERATIONS,
    *,
    task: Foraging | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Run:
    """Evolve a nervous system in place with the genetic algorithm, and save the best as a run."""
    task = task or Foraging()
    task.start = copy.deepcopy(net).eval()
    for each in (net, task.start):  # each call is one look, which would seem too small a job
        each.engine = "auto"
        each.expect_steps(sys.maxsize)
    return train(
        net,
        task,
        out=out,
        overwrite=overwrite,
        seed=seed,
        method="evolution",
        search="genetic",
        population=POPULATION,
        batch_size=WORKBOOKS,
        steps=positive("generations", generations),
        validate_every=5,
        patience=None,
    )

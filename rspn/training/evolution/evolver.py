"""One search over a network's genes, which can be put down and taken up again."""

import logging
from collections.abc import Iterable

import numpy as np
import torch

from rspn.errors import InputError
from rspn.network import Network
from rspn.runs.seeding import RandomState
from rspn.runs.snapshot import Tensors
from rspn.threads import one_blas_thread
from rspn.training.distributed.team import current_team
from rspn.training.evolution.fitness import Fitness
from rspn.training.evolution.genome import Genome, put_values
from rspn.training.evolution.search import Cma, Genetic, Search
from rspn.training.progress import Phase
from rspn.training.settings import Settings
from rspn.training.task import Batch, Task

log = logging.getLogger(__name__)

WIDENING = 2
"""How much wider a search starts than a fruitless one before it."""
MAX_GENES = 200_000
LARGEST_AUTO_CMA = 100
LARGEST_CMA = 2000
"""Its matrix grows with the square of the genes, and its time with the cube."""


class Evolver:
    """`record` holds the `start` genes, and the `losses` [generations, members] so far.

    A search is a function of those and its seed, so replaying them is all that resuming needs.
    """

    def __init__(
        self, net: Network, task: Task, genome: Genome, record: Tensors, search: Search
    ) -> None:
        self.net, self.genome, self.record, self.search = net, genome, record, search
        self.fitness, self.team = Fitness(net, task, genome.attributes), current_team()
        self.divides = 1 < self.team.size <= search.size
        with one_blas_thread():  # as in `run`, so that a replay rounds alike
            for losses in record.setdefault("losses", torch.empty(0, search.size).double()):
                search.ask()
                search.tell(losses.numpy())

    @one_blas_thread()
    def run(self, batches: Iterable[Batch]) -> np.ndarray:
        """A generation for each batch. Returns their losses; the last one's best is in the net."""
        losses = np.array([self._generation(batch) for batch in batches]).reshape(
            -1, self.search.size
        )
        self.record["losses"] = torch.cat([self.record["losses"], torch.from_numpy(losses)])
        return losses

    def _generation(self, batch: Batch) -> np.ndarray:
        members = self.genome.decode(self.search.ask())
        if self.team.size > 1:  # another machine's CMA-ES may turn its axes another way
            members = self.team.leaders_tensors(members)
        losses = self._losses(members, batch)
        if structure := self.genome.structure:
            losses += [structure.cost(_member(members, row)) for row in range(len(losses))]
        self.search.tell(losses)
        put_values(self.net, _member(members, int(losses.argmin())))
        return losses

    def _losses(self, members: Tensors, batch: Batch) -> np.ndarray:
        """Each process scores its share of the members.

        If that draws random numbers, a member's would depend on the share, so each scores all.
        """
        team = self.team
        if self.divides:
            rows, before = team.share(self.search.size), RandomState()
            own = self.fitness.losses({name: each[rows] for name, each in members.items()}, batch)
            shares = team.everyones(own.tolist() if before.is_current() else None)
            if None not in shares:
                return np.concatenate(shares)
            log.info("Scoring draws random numbers, so every process scores every member.")
            self.divides = False
            before.restore()
        return np.array(team.leaders(self.fitness.losses(members, batch).tolist()))


def search_for(genome: Genome, start: np.ndarray, settings: Settings, phase: Phase) -> Search:
    """For few real genes, `auto` changes to the other search whenever one stalls.

    CMA-ES is a local method, so it goes first only where BPTT has not been before.
    """
    genes, is_real = len(start), not genome.counts.any()
    if genes > MAX_GENES:
        raise InputError(
            f"Evolution searches up to {MAX_GENES:,} numbers, and would have {genes:,}. "
            "Freeze some weights, or set trainer.method=bptt."
        )
    if settings.search == "cma" and not (is_real and genes <= LARGEST_CMA):
        raise InputError(
            f"CMA-ES searches up to {LARGEST_CMA} real weights, and no discrete setting or "
            "structure. Set trainer.search to auto or genetic."
        )
    deviation = settings.spread * genome.scale(start) * WIDENING**phase.failures
    is_cmas_turn = phase.evolving and phase.stalls % 2 == phase.has_gradient
    suits_cma = is_real and genes <= LARGEST_AUTO_CMA and is_cmas_turn
    if settings.search == "cma" or (settings.search == "auto" and suits_cma):
        return Cma(start, deviation, settings.population, phase.seed)
    return Genetic(start, genome.counts, deviation, settings.population, phase.seed)


def _member(members: Tensors, row: int) -> Tensors:
    return {name: values[row] for name, values in members.items()}

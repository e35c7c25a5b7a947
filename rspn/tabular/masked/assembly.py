"""The network to keep: the trained one without its padding, its masks and its useless columns."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rspn.network import Graph, Network
from rspn.nodes.rows import Caution, HeldInputs, Line, SoftSteps
from rspn.nodes.tabular import Consensus, Ensemble
from rspn.runs.seeding import seeded
from rspn.tables.columns.cells import Array
from rspn.tables.columns.encodings import Date, Input, Number
from rspn.tables.schema import INPUT, OUTPUT
from rspn.tabular.masked.objective import Objective
from rspn.tabular.masked.training import Training, real_outputs

MARGIN = 0.25
"""How far the answer follows a number past its training range, and may itself leave the target's,
as a share of that range."""
_LEAST_REACH = 0.1
_PROBES = 24


class Assembly:
    def __init__(self, training: Training, columns: list[Input], dropped: list[int]) -> None:
        self.training, self.cases, features = training, training.cases, training.features
        self.columns = [column for index, column in enumerate(columns) if index not in dropped]
        owners = np.repeat(np.arange(len(columns)), [column.width for column in columns])
        self.inputs = np.flatnonzero(~np.isin(owners, dropped))
        """The indices in an encoded row that stay."""
        is_gone = np.isin(features.columns, dropped)
        self.kept, self.gone = np.flatnonzero(~is_gone), np.flatnonzero(is_gone)
        self.held, sources = np.unique(features.sources[self.kept], return_inverse=True)
        self.gaps, gap_of = np.unique(features.owners[self.kept], return_inverse=True)
        self.slots = self.inputs.searchsorted(features.slots[self.held])
        gaps = [self.inputs.searchsorted(features.gaps[gap]).tolist() for gap in self.gaps]
        self.first = HeldInputs(self.slots.tolist(), gaps, sources.tolist(), gap_of.tolist())
        starts = np.cumsum([0, *(column.width for column in self.columns)]).tolist()
        self.ranged = {
            start: column
            for start, column in zip(starts, self.columns, strict=False)
            if isinstance(column, Number | Date) and column.low < column.high
        }
        """The columns that a row can lie beyond, by the index of their number."""

    @torch.no_grad()
    def network(
        self, objective: Objective, calibration: tuple[Array, Array] | None, floor: Array
    ) -> Network:
        """`calibration` is what `Unseen.intervals` gives, if there are amounts."""
        weights = self._members(objective) | self._bounds(floor)
        if calibration:
            ends, allowances = calibration
            weights |= self._line(objective.line, allowances)
            weights |= {"consensus.below": ends[:1], "consensus.above": ends[1:]}
        with seeded(0):  # these first weights are replaced, so they need not use up the caller's
            net = self._graph().build([OUTPUT], self.training.trainer.engine).eval()
        net.load_state_dict({n: torch.as_tensor(w) for n, w in weights.items()}, strict=False)
        if self.ranged:
            net[OUTPUT].reach.copy_(self._reach(net))
        return net

    def _graph(self) -> Graph:
        shape, counts = self.training.shape, self.cases.counts
        graph, ports = Graph(**{INPUT: len(self.inputs)}), {}
        graph.add("inputs", self.first, INPUT)
        graph.add("steps", SoftSteps(), values="inputs.values", absent="inputs.absent")
        members = Ensemble(shape.members, list(shape.hidden), self.cases.outputs, shape.amounts)
        graph.add("members", members, x="steps")
        if shape.amounts:
            graph.add("line", Line(shape.amounts), x="inputs.held", gaps="inputs.gaps")
            ports = {port: f"line.{port}" for port in ("anchor", "scale", "stretch")}
            ports["doubts"] = "members.doubts"
        graph.add("consensus", Consensus(shape.members, counts), answers="members.answers", **ports)
        graph.add(OUTPUT, Caution(counts, list(self.ranged)), answers="consensus", x=INPUT)
        return graph

    def _members(self, objective: Objective) -> dict[str, Any]:
        """A column that is left out is always unknown, so its fills become part of the biases."""
        weights = {f"steps.{n}": w[self.kept] for n, w in objective.steps.state_dict().items()}
        weights |= {f"members.{n}": w for n, w in objective.members.state_dict().items()}
        first, last = weights["members.weights.0"], len(objective.shape.hidden)
        filled = first[..., self.gone] @ objective.steps.fill[self.gone]
        weights["members.weights.0"] = first[..., self.kept]
        weights["members.biases.0"] = weights["members.biases.0"] + filled
        for name in (f"members.weights.{last}", f"members.biases.{last}"):
            weights[name] = weights[name][:, real_outputs(self.cases, objective.shape)]
        return weights

    def _line(self, line: Line, allowances: Array) -> dict[str, Any]:
        features = self.training.features
        leads, gone = features.leads[self.gaps], np.intersect1d(features.leads, self.gone)
        weights = line.state_dict() | {
            "slopes": line.slopes.unflatten(0, (-1, line.amounts)).mean(0)[:, self.held],
            "intercepts": line.intercepts.view(-1, line.amounts).mean(0),
            "variance": line.variance + line.lost[:, gone].sum(1),
            "lost": line.lost[:, leads],
            "inner": line.inner[:, leads],
            "inner_bias": line.inner_bias + line.inner[:, gone].sum(1),
            "allowance": allowances[:, self.gaps],
        }
        return {f"line.{name}": values for name, values in weights.items()}

    def _bounds(self, floor: Array) -> dict[str, Any]:
        cases, count = self.cases, len(self.inputs)
        low, high, margin = np.full(count, -1e6), np.full(count, 1e6), np.zeros(count)
        for index, column in self.ranged.items():
            low[index], high[index] = (
                np.array([column.low, column.high]) - column.center
            ) / column.scale
            # Next year's rows are ordinary, so a date's trend stops, and grows no faster there.
            margin[index] = MARGIN * (high[index] - low[index]) * isinstance(column, Number)
        ranged = list(self.ranged)
        # In whole tenths of a deviation, so that no row's own target can be read back.
        least, most = np.nanmin(cases.amounts, 0), np.nanmax(cases.amounts, 0)
        least, most = least - MARGIN * (most - least), most + MARGIN * (most - least)
        shares = [
            np.bincount(labels[labels >= 0], minlength=count) / (labels >= 0).sum()
            for labels, count in zip(cases.classes.T, filter(None, cases.counts), strict=True)
        ]
        caution = {
            "low": low[ranged],
            "high": high[ranged],
            "curve": margin[ranged] > 0,
            "least": np.maximum(np.floor(10 * least) / 10, floor),
            "most": np.ceil(10 * most) / 10,
            "floor": floor,
            "shares": np.concatenate([[], *shares]),
        }
        held = {
            "inputs.low": (low - margin)[self.slots],
            "inputs.high": (high + margin)[self.slots],
        }
        return held | {f"{OUTPUT}.{name}": values for name, values in caution.items()}

    def _reach(self, net: Network) -> Tensor:
        """[targets, ranged columns]: how fast each may go on moving, from how it moves in range.

        A parabola that moves by m over half the range moves by 4 m d (1 + d) over d more ranges.
        A date is only taken to go on as it did on the whole.
        """
        caution, ranged = net[OUTPUT], list(self.ranged)
        rows = np.linspace(0, len(self.cases) - 1, _PROBES).astype(np.intp)
        x = torch.from_numpy(self.cases.x[rows][:, self.inputs]).repeat(len(ranged), 3, 1, 1)
        points = torch.stack([caution.low, (caution.low + caution.high) / 2, caution.high], 1)
        for probe, (index, column), at in zip(x, self.ranged.items(), points, strict=True):
            probe[..., index] = at[:, None]
            probe[..., index + column.width - 1 - column.marks_blank : index + column.width] = 0
        outputs = net(**{INPUT: x.view(-1, 1, x.shape[-1])})[0][OUTPUT].view(*x.shape[:3], -1)
        reach = []
        blocks = outputs.split([count or 3 for count in self.cases.counts], -1)
        for count, block in zip(self.cases.counts, blocks, strict=True):
            moves = block[..., : count or 1].diff(dim=1)
            steepest = moves.abs().amax((1, 3)).quantile(0.9, dim=1) * (1 if count else 4)
            overall = moves.sum(1).mean(1).abs().amax(1)
            reach.append(torch.where(caution.curve > 0, steepest + _LEAST_REACH, overall))
        return torch.stack(reach)

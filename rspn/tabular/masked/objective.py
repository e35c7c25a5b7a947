"""The ensemble in training, with its masks and its loss, as one node that one kernel runs.

Whatever differs between tables of one Shape is in its buffers, so they share that kernel.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Parameter

from rspn.graph import Node, Vector
from rspn.nodes.rows import Line, SoftSteps
from rspn.nodes.tabular import Ensemble, spread_of
from rspn.tabular.masked.features import ABSENT

_SPREADS_SHARE = 0.1
"""The weight in the loss of the parts that learn how wide an interval should be."""


class Shape(NamedTuple):
    width: int
    members: int
    hidden: tuple[int, ...]
    amounts: int
    counts: tuple[int, ...]
    """Of each class target's classes, with the padding."""

    @property
    def outputs(self) -> int:
        return self.amounts + sum(self.counts)

    @property
    def inputs(self) -> dict[str, int]:
        """`x` has what each feature reads, and `wanted` the amounts and the one-hot classes.
        `fold` is 1 for the member that never learns the row, and `learns` 0 in a validation.
        """
        return {"x": self.width, "wanted": self.outputs, "fold": self.members, "learns": 1}


class Objective(Node):
    """A row's loss. Members learn the classes, and what their own line leaves of each amount.

    A share of the rows, `masking`, lose each column with a probability of their own. Their errors
    count in proportion to what can still be known, so that they do not drown the whole rows'.

    Dropout and the pull on the first layer follow the noise: the share of the `plain` error that
    members still make on rows which they do not learn. So no strength has to be searched for.
    """

    keys: Tensor
    """[2, features]. Those of one column are equal, and 0 for padding."""
    leads: Tensor
    """1 for the first feature of each gap."""
    barred: Tensor
    """Far below 0 for an output that is padding."""
    masking: Tensor
    dropout: Tensor
    pull: Tensor
    """Of each feature's weights in the first layer towards 0, in proportion to the loss."""
    bends: Tensor
    """Whether the soft steps learn."""
    plain: Tensor
    """The error of the mean, or of the classes' shares."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(Vector(1))
        self.shape, features = shape, Vector(shape.width)
        self.steps = SoftSteps()
        self.steps.setup(features, features)
        self.members = Ensemble(shape.members, shape.hidden, shape.outputs, shape.amounts)
        self.members.setup(features)
        if shape.amounts:
            self.line = Line(shape.amounts, shape.members)
            self.line.setup(features, features)
            self.usual = Parameter(torch.zeros(shape.amounts))
        self.log_noise = Parameter(torch.zeros(1))
        sizes = {"keys": (2, shape.width), "leads": (shape.width,), "barred": (shape.outputs,)}
        sizes |= {"pull": (shape.width,)}
        sizes |= dict.fromkeys(("masking", "dropout", "plain", "bends"), (1,))
        for name, size in sizes.items():
            self.register_buffer(name, torch.zeros(size))

    def setup(self, x: Vector, wanted: Vector, fold: Vector, learns: Vector) -> None:
        pass

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        x, wanted, fold, learns = inputs
        shape, draws = self.shape, torch.rand_like(x[:, :3])
        masked = self._masked(draws, self.masking * learns)
        absent, noise = ((x >= ABSENT / 2) | masked).to(x.dtype), self.log_noise.detach().exp()
        x, dropout = torch.where(absent > 0, 0, x), self.dropout * noise.clamp(max=1) * learns
        keep = torch.rand_like(learns.expand(-1, shape.hidden[0])) >= dropout
        features, _ = self.steps.step((x, absent), None)
        features = torch.where(self.bends > 0, features, features.detach())
        outputs, _ = self.members.step((features, None, keep / (1 - dropout)), None)
        answers = outputs["answers"].unflatten(1, (shape.members, -1))

        weighted, errors = self.class_errors(answers, wanted[:, None])
        spreads, seen = 0, (1 - fold) / shape.members
        if shape.amounts:
            line = self.line.learned(x, absent * self.leads)
            amounts = wanted[:, None, : shape.amounts]
            known, stretch = amounts < ABSENT / 2, line["stretch"][:, None]
            left = amounts - line["anchor"].view_as(answers[..., : shape.amounts])
            left = torch.where(known, left, 0) / line["scale"][:, None]
            residuals = (left - answers[..., : shape.amounts]) * known
            errors = errors + residuals.square().mean(-1)
            weighted = weighted + (residuals / stretch.detach()).square().mean(-1)
            sizes = residuals.detach().abs() / stretch
            spread = spread_of(outputs["doubts"].view_as(sizes)) * self.usual.exp()
            # Laplace likelihoods. The stretch learns from the member that has not seen the row.
            # That member's own spread must not, as the intervals are calibrated on it.
            by_gaps = (sizes + stretch.log()) * fold[..., None]
            by_row = (sizes.detach().clamp(max=10) / spread + spread.log()) * seen[..., None]
            spreads = _SPREADS_SHARE * ((by_gaps + by_row) * known).sum(-1).sum(-1, keepdim=True)

        loss = (weighted * seen).sum(1, keepdim=True)
        first_layer = (self.members.weights[0].abs() * self.pull).sum() / shape.members
        loss = loss + spreads + noise.clamp(max=1) * first_layer * loss.detach()
        fit = errors.detach() / self.plain * (-self.log_noise).exp() + self.log_noise
        is_whole = draws[:, :1] >= self.masking
        loss = loss + _SPREADS_SHARE * (fit * fold).sum(1, keepdim=True) * is_whole
        shown = (errors * torch.where(learns > 0, seen, fold)).sum(1, keepdim=True)
        return shown.detach() + (loss - loss.detach()), None  # the curves show the error alone

    def class_errors(self, answers: Tensor, wanted: Tensor) -> tuple[Any, Any]:
        """The cross-entropy and the Brier score, each summed over the class targets.

        The second judges, as one member's overconfidence is averaged away in the ensemble.
        """
        sizes = [self.shape.amounts, *self.shape.counts]
        logits, classes = (answers + self.barred).split(sizes, -1), wanted.split(sizes, -1)
        entropy, brier = 0, 0
        for own, truth in zip(logits[1:], classes[1:], strict=True):
            logs = own.log_softmax(-1)
            entropy = entropy - (logs * truth).sum(-1)
            brier = brier + (logs.detach().exp() - truth).square().sum(-1) * truth.sum(-1)
        return entropy, brier

    def _masked(self, draws: Tensor, share: Tensor) -> Tensor:
        """The keys turn two draws into one for each column, whichever features that has."""
        rate = ((share - draws[:, :1]) / (share + 1e-9)).clamp(min=0).square()
        turns = draws[:, 1:2] * self.keys[0] + draws[:, 2:3] * self.keys[1]
        return turns - turns.floor() < rate * (self.keys[0] > 0)

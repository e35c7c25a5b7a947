"""What one call asks of an engine."""

from typing import NamedTuple

import torch

from rspn.engine import internals

CAPTURED_ON = "cuda"
BRIEF = 4
"""Samples × steps up to which reading the weights is all of a call's work."""


class Job(NamedTuple):
    batch: int
    steps: int
    dtype: torch.dtype
    device: torch.device
    lengths: torch.Tensor | None
    shortest: int
    """No sample has fewer real steps."""
    population: dict[str, torch.Tensor]
    """Weights that differ by sample, [batch, ...], under their `state_dict` names."""

    def blank(self, batch: int) -> torch.Tensor:
        return torch.empty((batch, 0), dtype=self.dtype, device=self.device)

    def transform(self) -> str:
        """The PyTorch transform in force, if any: only plain operations are sure to follow it."""
        if torch.compiler.is_compiling() or torch.jit.is_tracing():
            return "under torch.compile or torch.jit"
        if differs := internals.obstacle():  # then a transform could not be seen
            return differs
        if internals.under_functorch() or internals.dual_level() >= 0:
            return "under torch.func or forward-mode derivatives"
        on_cuda = self.device.type == "cuda"
        if on_cuda and torch.cuda.is_current_stream_capturing():
            return "inside a CUDA graph"
        return "under autocast" if torch.is_autocast_enabled("cuda" if on_cuda else "cpu") else ""

    def obstacle(self) -> str:
        """Why neither a kernel nor a CUDA graph can run this job, or nothing."""
        if self.device.type not in ("cpu", CAPTURED_ON):
            return f"on {self.device.type}"
        if self.dtype not in (torch.float32, torch.float64):
            return f"in {self.dtype}"
        return self.transform() or ("on a side stream" if _on_side_stream(self.device) else "")

    def is_plain(self) -> bool:
        return self.lengths is None and not self.population

    def is_brief(self) -> bool:
        """Whether this is like generating a token, which gains nothing from stages."""
        is_small = self.steps == 1 and self.batch <= BRIEF and self.device.type == "cpu"
        return is_small and self.is_plain() and not torch.is_grad_enabled()

    def is_captured(self) -> bool:
        return self.device.type == CAPTURED_ON


def _on_side_stream(device: torch.device) -> bool:
    """There, two calls could be in a graph's buffers at once."""
    cuda = torch.cuda
    return device.type == "cuda" and cuda.current_stream(device) != cuda.default_stream(device)


def under_saving_hooks() -> bool:
    """As in torch.utils.checkpoint, which repeats a call and needs the same tensors saved."""
    return bool(internals.saving_hooks(False))

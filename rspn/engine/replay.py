"""A pure function of tensors, recorded once and replayed on buffers of its own."""

import gc
import logging
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

log = logging.getLogger("rspn")

Tensors = Sequence[Any]
"""Tensors, or None in the same places each time."""

_capturing = threading.Lock()


class CudaGraphs:
    """Records work as CUDA graphs, which share their memory and so must not run at once."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._stream = device, torch.cuda.Stream(device)
        self._graphs: list[torch.cuda.CUDAGraph] = []

    def record(self, work: Callable[[], Tensors]) -> tuple[Callable[[], None], Tensors]:
        """A function that does the work again, and the tensors in which it leaves the results."""
        graph, pool = torch.cuda.CUDAGraph(), self._graphs[0].pool() if self._graphs else None
        with _undisturbed(), torch.cuda.device(self._device):
            self._warm_up(work)
            with (
                torch.cuda.stream(self._stream),  # a capture that fails does not leave its stream
                # Other threads, such as a DataLoader's, may go on using the GPU meanwhile.
                torch.cuda.graph(graph, pool, self._stream, capture_error_mode="thread_local"),
            ):
                results = work()
        self._graphs.append(graph)
        return graph.replay, results

    def _warm_up(self, work: Callable[[], Tensors]) -> None:
        """Libraries set themselves up here, and a wait for the GPU raises before any capture."""
        mode = torch.cuda.get_sync_debug_mode()
        self._stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self._stream):
                work()
                with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
                    torch.cuda.set_sync_debug_mode("error")
                work()
        finally:
            torch.cuda.set_sync_debug_mode(mode)
            torch.cuda.current_stream().wait_stream(self._stream)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A process may make one capture at a time, and collecting a dead graph would break it."""
    with _capturing:
        collects = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collects:
                gc.enable()


class Replay:
    """Calls `function` until it is recorded, and for good if recording fails or its replay differs.

    Nothing passes from one call to the next, so calls may come in any order.
    """

    def __init__(self, function: Callable[[Tensors], Tensors], example: Tensors) -> None:
        self._function = function
        self._layouts = [None if t is None else (t.shape, t.dtype, t.device) for t in example]
        self._buffers: Tensors = ()
        self._results: Tensors = ()
        self._launch: Callable[[], None] | None = None
        self._trusted = False
        self.failed = False

    @property
    def waiting(self) -> bool:
        return self._launch is None and not self.failed

    def record(self, graphs: CudaGraphs) -> None:
        """On zeros, so that a number frozen into the record shows in the first replay."""
        try:
            with torch.inference_mode(False), torch.no_grad():
                self._buffers = [
                    layout and torch.zeros(layout[0], dtype=layout[1], device=layout[2])
                    for layout in self._layouts
                ]
                self._launch, self._results = graphs.record(lambda: self._function(self._buffers))
        except Exception as error:
            self._give_up(f"It could not be captured: {error!r}.")

    def __call__(self, tensors: Tensors) -> Tensors:
        if self._launch is None:
            return self._function(tensors)
        for buffer, tensor in zip(self._buffers, tensors, strict=True):
            if buffer is not None:
                buffer.copy_(tensor)
        self._launch()
        found = [None if result is None else result.clone() for result in self._results]
        if not self._trusted:
            expected = self._function(tensors)
            if not all(map(_agree, found, expected)):
                self._give_up("Its first replay differed from the eager loop.")
                return expected
            self._trusted = True
        return found

    def _give_up(self, reason: str) -> None:
        self._launch, self._buffers, self._results, self.failed = None, (), (), True
        log.warning("A loop runs eagerly, not as a CUDA graph. %s", reason)


def _agree(found: Tensor | None, expected: Tensor | None) -> bool:
    """The same kernels ran, so only the order of atomic sums may differ."""
    if found is None or expected is None or not expected.numel():
        return (found is None) == (expected is None)
    scale = float(expected.double().nan_to_num(0, 0, 0).abs().max())
    return torch.allclose(found.double(), expected.double(), 0, 1e-4 * scale, equal_nan=True)

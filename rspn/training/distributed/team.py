"""The processes that `torchrun` started, working on one job. Alone, a team does nothing.

All run the same code on the same data, and divide the costly calls. Only the leader writes.
Whatever steers the loop is the leader's value, so machines that round differently stay in step.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.ranks import place
from rspn.runs.snapshot import Tensors
from rspn.training.distributed.connection import add_up


class Team:
    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank, self.size, self.leads = rank, size, rank == 0
        self._is_over = False

    def share(self, count: int) -> slice:
        """This process's part of `count` things."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def everyones(self, data: Any = None) -> list[Any]:
        """Each process's JSON data, by rank. It returns once all have called it."""
        if self.size == 1:
            return [data]
        return list(map(json.loads, self.exchange(json.dumps(data).encode())))

    def leaders(self, data: Any) -> Any:
        return self.everyones(data if self.leads else None)[0]

    def everyones_tensors(self, tensors: Tensors) -> list[Tensors]:
        """By rank, on the CPU."""
        copies = {n: t.detach().to("cpu", copy=True).contiguous() for n, t in tensors.items()}
        if self.size == 1:
            return [copies]
        return list(map(safetensors.torch.load, self.exchange(safetensors.torch.save(copies))))

    def leaders_tensors(self, tensors: Tensors) -> Tensors:
        return self.everyones_tensors(tensors if self.leads else {})[0]

    def mean(self, values: Tensor) -> Tensor:
        """Over the processes, on the CPU. All get the same bits."""
        self.exchange(b"")
        return add_up(values.to("cpu", copy=True)) / self.size

    def exchange(self, message: bytes, failed: bool = False) -> list[bytes]:
        """Each process's message. All talk begins here, so one that fails can tell the others."""
        if self.size == 1:
            return [message]
        header = torch.zeros(2, self.size, dtype=torch.int64)
        header[:, self.rank] = torch.tensor([len(message), failed])
        self._is_over = True  # unless it gets to the end
        sizes, failures = add_up(header).tolist()
        body = torch.zeros(sum(sizes), dtype=torch.uint8)
        parts = [part.numpy() for part in body.split(sizes)]
        parts[self.rank][:] = memoryview(message)
        if len(body):
            add_up(body)
        messages = [part.tobytes() for part in parts]
        if any(failures) and not failed:
            is_bad_input, text = json.loads(messages[rank := failures.index(1)])
            raise (InputError if is_bad_input else ConnectionError)(f"Process {rank}: {text}")
        self._is_over = failed
        return messages

    def tell_failure(self, error: Exception) -> None:
        if not self._is_over:
            report = isinstance(error, InputError), str(error) or type(error).__name__
            with suppress(ConnectionError):
                self.exchange(json.dumps(report).encode(), failed=True)


_current: ContextVar[Team | None] = ContextVar("team", default=None)


def current_team() -> Team:
    """That of the enclosing `together` block. Outside one, a process works alone."""
    return _current.get() or Team()


@contextmanager
def together() -> Iterator[Team]:
    """A block that every process runs. If it fails in one, it fails in all with that message."""
    if outer := _current.get():
        yield outer
        return
    token = _current.set(team := Team(*place()))
    try:
        yield team
        team.everyones()
    except Exception as error:
        team.tell_failure(error)
        raise
    finally:
        _current.reset(token)

"""A task's training batches, in order."""

from collections.abc import Iterator

from rspn.training.task import Batch, Task


class Batches(Iterator[Batch]):
    """From `number` on. That is always the number of the next."""

    def __init__(self, task: Task, size: int, seed: int, number: int) -> None:
        self._task, self._size, self._seed, self.number = task, size, seed, number
        self._rest: Iterator[Batch] | None = task.batches(size, seed, number)

    def __next__(self) -> Batch:
        if self._rest is None:
            self._rest = self._task.batches(self._size, self._seed, self.number)
        self.number += 1
        return next(self._rest)

    def skip(self, count: int) -> None:
        """Pass over batches that a kernel has gathered for itself."""
        if count:
            self.number, self._rest = self.number + count, None

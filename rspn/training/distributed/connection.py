"""The one link between the processes of a job: a sum over all of them, by gloo."""

import atexit
import datetime
import functools
import time
import uuid
from typing import Any

import torch
from torch import Tensor

PATIENCE = datetime.timedelta(minutes=30)
"""For a process that neither answers nor hangs up. One that dies is noticed at once."""


def add_up(values: Tensor) -> Tensor:
    """In place."""
    try:
        _group().allreduce([values]).wait()
    except RuntimeError as error:
        _group.cache_clear()  # hang up, so that whoever waits on this process hears of it too
        raise ConnectionError(
            "Another process of this job has stopped or cannot be reached. "
            "Start them all again with resume=true."
        ) from error
    return values


@functools.cache
def _group() -> Any:
    """Not PyTorch's default group, which a user's script may have its own plans for."""
    distributed: Any = torch.distributed
    store, rank, size = next(distributed.rendezvous("env://", timeout=PATIENCE))
    store = distributed.PrefixStore("rspn", store)
    fresh = distributed.PrefixStore(_meeting_name(store, rank, size), store)
    atexit.register(_group.cache_clear)  # gloo's threads must end before the interpreter does
    return distributed.ProcessGroupGloo(fresh, rank, size, PATIENCE)


def _meeting_name(store: Any, rank: int, size: int) -> str:
    """A name that is new to the store, which keeps dead workers' addresses across restarts.

    Each follower takes a numbered ticket, and the leader answers all tickets with the name.
    """
    if rank:
        name = store.get(f"answer{store.add('tickets', 1)}").decode()
        store.add(name, 1)
        return name
    name, deadline = uuid.uuid4().hex, time.monotonic() + PATIENCE.total_seconds()
    while store.add(name, 0) < size - 1:
        if time.monotonic() > deadline:
            raise RuntimeError("Not every process came.")
        for ticket in range(store.add("tickets", 0)):
            store.set(f"answer{ticket + 1}", name)
        time.sleep(0.05)
    return name

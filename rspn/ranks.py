"""Where a process stands among those that `torchrun` started. This needs no torch."""

import os


def place() -> tuple[int, int]:
    """This process's rank and the count of processes, as `torchrun` gives them."""
    if not {"RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys():
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])

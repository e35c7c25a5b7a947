"""Where a detector scores its rows. The trainer's imports are late, since most scans need none."""

from contextlib import AbstractContextManager, nullcontext

import torch

import rspn


def check_device(device: str) -> None:
    """Refuse a device that is not there, before any work."""
    if device != "auto":
        from rspn.training import choose_device

        choose_device(device)


def on_device(net: rspn.Network | None, device: str, rows: int) -> AbstractContextManager[None]:
    if net is None or (device == "auto" and not torch.cuda.is_available()):
        return nullcontext()
    from rspn.training import choose_device, placed

    return placed(net, choose_device(device, net, rows))

"""Where a detector scores its rows."""

import importlib
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType

import torch

import rspn


def check_device(device: str) -> None:
    """Refuse a device that is not there, before any work."""
    if device != "auto":
        _trainer().choose_device(device)


def on_device(net: rspn.Network | None, device: str, rows: int) -> AbstractContextManager[None]:
    if net is None or (device == "auto" and not torch.cuda.is_available()):
        return nullcontext()
    return _trainer().placed(net, _trainer().choose_device(device, net, rows))


def _trainer() -> ModuleType:
    """Late, since a scan on the CPU would pay for the import and use none of it."""
    return importlib.import_module("rspn.training")

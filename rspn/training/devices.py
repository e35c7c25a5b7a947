"""Choosing where a network runs, by a fixed rule on its sizes."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from rspn.errors import InputError
from rspn.graph import Text
from rspn.network import Network
from rspn.training.modules import device_of

log = logging.getLogger(__name__)

WORK_A_THREAD = 16_000_000
"""Weights × samples that one CPU thread gets through while a GPU's launches for a step are made."""
_ADVICE = " Use device=auto."


def choose_device(
    asked: str = "auto", net: Network | None = None, batch: int = 1, steps: int = 1
) -> torch.device:
    """Decide where a network should run.

    Args:
        asked: `auto`, `cpu`, `cuda` or `cuda:N`. `auto` leaves a network that is off the CPU where
            it is.
        net: The network. Without one, `auto` is the CPU.
        batch: The samples in a usual call.
        steps: The time steps in it.

    Returns:
        The device.
    """
    if not isinstance(asked, str) or not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,3})?", asked):
        raise InputError(f"device should be auto, cpu, cuda or cuda:N, got {asked!r}.")
    if asked == "auto" and net is not None and net.device.type != "cpu":
        return net.device
    if asked == "auto":
        pays = net is not None and _repays_a_gpu(net, batch, steps)
        if pays and torch.cuda.is_available():
            try:
                return _gpu("cuda")
            except InputError as error:
                log.warning("%s Running on the CPU.", str(error).removesuffix(_ADVICE))
    return _gpu(asked) if asked.startswith("cuda") else torch.device("cpu")


def where_float64(values: torch.Tensor) -> torch.Tensor:
    """The tensor, moved to the CPU if its own device may lack float64, as Apple's GPUs do."""
    return values if values.is_cuda else values.cpu()


@contextmanager
def placed(net: torch.nn.Module, device: torch.device) -> Iterator[None]:
    """Keep a network on a device for a `with` block, and then put it back.

    Args:
        net: Any module.
        device: What `choose_device` gives.

    Returns:
        The context manager.
    """
    home = device_of(net)
    if device == home:
        yield
        return
    log.info("Running on %s.", device)
    try:
        net.to(device)
        yield
    except torch.OutOfMemoryError as error:
        advice = "Use a smaller batch, or device=cpu."
        raise MemoryError(f"{device} ran out of memory. {advice}") from error
    finally:
        net.to(home)


def _repays_a_gpu(net: Network, batch: int, steps: int) -> bool:
    """Most GPUs are slow in float64, and text is handled in Python."""
    has_text = any(isinstance(signal, Text) for signal in net.wiring.signals.values())
    if has_text or net.dtype != torch.float32:
        return False
    at_once = batch if net.circuit.state_names else batch * steps
    weights = sum(weight.numel() for weight in net.parameters())
    return weights * at_once >= WORK_A_THREAD * torch.get_num_threads()


def _gpu(asked: str) -> torch.device:
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if not count:
        cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
        raise InputError(f"device={asked} needs a GPU, and this PyTorch {cause}.{_ADVICE}")
    # Under torchrun, the processes of one machine take its GPUs in turn.
    index = int(asked.partition(":")[2] or int(os.environ.get("LOCAL_RANK", 0)) % count)
    if index >= count:
        raise InputError(f"There is no {asked}: the last GPU here is cuda:{count - 1}.")
    device = torch.device("cuda", index)
    try:  # is_available() is true even for a card that this PyTorch has no code for
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).sum().item()
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"This PyTorch cannot use {device}: {cause}.{_ADVICE}") from error
    return device

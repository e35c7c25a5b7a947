"""The LSTM-and-stack network beside PyTorch's own ways, on the CPU and on a GPU if there is one."""

import functools
from pathlib import Path

import torch

from benchmarks import stack_net
from benchmarks.timing import best_time, print_table

CONTENDERS = {
    "rspn": stack_net.with_rspn,
    "torch.compile": functools.partial(stack_net.with_torch, compiled=True),
    "eager PyTorch": stack_net.with_torch,
    "nn.LSTM, no stack": stack_net.with_plain_lstm,
}


def times(batch: int, hidden: int, device: str) -> list[float]:
    """In ms."""
    found, answers = [], []
    torch.compiler.reset()  # past its limit of shapes, torch.compile runs eagerly
    for build in CONTENDERS.values():
        (form,) = build(*stack_net.numbers(batch, hidden), device)

        def run(form=form) -> None:
            form()[1][0, 0].item()  # which waits for the device

        for _ in range(3):  # by then, all is compiled, or captured and checked
            run()
        answers.append([float(part.abs().sum()) for part in form()])
        found.append(1e3 * best_time(run, 1))
    for answer in answers[1:-1]:
        torch.testing.assert_close(answer, answers[0], rtol=1e-3, atol=0)
    return found


def main(data: Path | None) -> None:
    for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        name = torch.cuda.get_device_name() if device == "cuda" else "CPU"
        print(f"{name}, forward and backward, ms\n")
        rows = [[" × ".join(map(str, size)), *times(*size, device)] for size in stack_net.SIZES]
        print_table(["batch × hidden", *CONTENDERS], rows)

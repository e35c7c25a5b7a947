"""The LSTM-and-stack network on a GPU, beside eager PyTorch, `torch.compile` and cuDNN."""

from pathlib import Path

import torch

from benchmarks.stack_net import CONTENDERS, SIZES, numbers
from benchmarks.timing import best_time, print_table

NAMES = [name for name, (library, _) in CONTENDERS.items() if library == "torch"]


def times(batch: int, hidden: int, device: str) -> list[float]:
    """In ms. Reading the loss and the gradient waits for the device to finish."""
    found, answers = [], []
    for name in NAMES:
        (form,) = CONTENDERS[name][1](*numbers(batch, hidden), device)

        def run(form=form) -> list[float]:
            return [float(part.abs().sum()) for part in form()]

        answers.append([run() for _ in range(4)][-1])  # by then, all is captured and checked
        found.append(1e3 * best_time(run))
    for answer in answers[1:-1]:
        torch.testing.assert_close(answer, answers[0], rtol=1e-3, atol=0)
    return found


def main(data: Path | None) -> None:
    if not torch.cuda.is_available():
        print("There is no GPU.")
        return
    print(f"{torch.cuda.get_device_name()}, forward and backward, ms; nn.LSTM is cuDNN\n")
    rows = [[f"{batch} × {hidden}", *times(batch, hidden, "cuda")] for batch, hidden in SIZES]
    print_table(["batch × hidden", *NAMES], rows)

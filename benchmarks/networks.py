"""Seven recurrent networks at four sizes beside JAX, and an echo-state net beside reservoirpy.

Each network has a process of its own, in which rspn runs first, from the smallest size up.
"""

import json
import operator
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from benchmarks import cell_nets, echo_state, stack_net
from benchmarks.cells import CELLS, MORE_CELLS
from benchmarks.stack_net import INPUTS, SIZES, STEPS, WIDTH
from benchmarks.timing import best_time, in_new_process, peak_megabytes, print_table
from rspn import Network

STACK, ECHO = "LSTM and stack", "Echo state"


class Row(NamedTuple):
    """One comparison. Times are in seconds, and the memory is our peak."""

    name: str
    size: str
    ours: float
    peer: str
    peers_time: float | None
    megabytes: float | None


def network(name: str, hidden: int) -> Network:
    torch.manual_seed(0)
    if name == STACK:
        return stack_net.build_network(hidden)
    return cell_nets.with_read_out(cell_nets.UsersNode((CELLS | MORE_CELLS)[name], hidden))


def jax_time(name: str, net: Network, x: torch.Tensor, ours: tuple[Any, Any]) -> float:
    """The quickest form's. Each must give our loss and gradients."""
    if name == STACK:
        weights = {name: weight.detach().numpy() for name, weight in net.named_parameters()}
        forms = stack_net.with_jax(x.numpy(), weights)
    else:
        forms = cell_nets.with_jax((CELLS | MORE_CELLS)[name], net, x)
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # compiling is most of this benchmark's time
        answers = list(pool.map(operator.call, forms))
    for loss, gradients in answers:
        np.testing.assert_allclose(loss, ours[0], rtol=1e-3)
        for theirs, own in zip([gradients] if name == STACK else gradients, ours[1], strict=False):
            error = np.linalg.norm(np.asarray(theirs) - own.numpy()) / own.norm()
            np.testing.assert_array_less(error, 5e-3, err_msg=name)
    quickest = min(forms, key=lambda form: best_time(form, 0.02, at_least=1))
    return best_time(quickest, 0.2, at_least=3)


def measure(name: str) -> list[dict[str, Any]]:
    found, cases, baseline = [], [], peak_megabytes()
    for batch, hidden in SIZES:
        net, x = network(name, hidden), torch.randn(batch, STEPS, INPUTS)
        step, start = cell_nets.training_step(net, x), time.perf_counter()
        cases.append((net, x, step, step()))
        first, ours = time.perf_counter() - start, best_time(step, 0.2, at_least=4)
        row = [name, f"{batch} × {hidden}", ours, "JAX", None, peak_megabytes() - baseline]
        found.append({"row": row, "first": first})
    for result, (net, _, step, _) in zip(found, cases, strict=True):
        result["auto"] = auto_over_best(net, step)
    for result, (net, x, _, answer) in zip(found, cases, strict=True):
        result["row"][4] = jax_time(name, net, x, answer)
    return found


def auto_over_best(net: Network, step: Callable[[], Any]) -> float:
    times: dict[str, list[float]] = {"auto": [], "fused": [], "eager": []}
    for net.engine in ["auto", "fused", "fused", "auto"] * 2 + ["eager"]:  # the machine drifts
        times[net.engine].append(best_time(step, 0.02, at_least=1))
    return min(times["auto"]) / min(*times["fused"], *times["eager"])


def limits(ours: Row) -> list[Row]:
    """The largest LSTM-and-stack network beside an LSTM alone, and beside its products alone."""
    batch, hidden = SIZES[-1]
    (lstm,) = stack_net.with_plain_lstm(*stack_net.numbers(batch, hidden))
    reads = torch.randn(batch * STEPS, INPUTS + WIDTH + hidden)
    weights, gates = torch.randn(reads.shape[1], 4 * hidden), torch.randn(len(reads), 4 * hidden)
    products = [(reads, weights, gates), (gates, weights.T, reads), (reads.T, gates, weights)]
    products = [(a, b, torch.empty_like(result)) for a, b, result in products]
    arrays = [[part.numpy() for part in product] for product in products]
    peers = {
        "nn.LSTM, no stack": best_time(lstm, 1),
        "its matrix products alone, by BLAS": min(
            best_time(lambda: [torch.mm(a, b, out=c) for a, b, c in products], 0.5),
            best_time(lambda: [np.matmul(a, b, out=c) for a, b, c in arrays], 0.5),
        ),
    }
    return [ours._replace(peer=peer, peers_time=seconds) for peer, seconds in peers.items()]


def results() -> list[dict[str, Any]]:
    found = []
    for name in (STACK, *CELLS, ECHO):
        with tempfile.TemporaryDirectory() as caches:
            found += in_new_process("benchmarks.networks", name, caches=caches)
    found = [result | {"row": Row(*result["row"])} for result in found]
    largest = found[len(SIZES) - 1]
    return found + [largest | {"row": row} for row in limits(largest["row"])]


def main(data: Path | None) -> None:
    found = results()
    header = ["network", "batch × units", "rspn, ms", "peer", "peer, ms", "peer ÷ rspn", "peak MB"]
    table = []
    for result in found:
        name, size, ours, peer, theirs, megabytes = result["row"]
        compared = [name, size, 1e3 * ours, peer, 1e3 * theirs, theirs / ours, megabytes]
        table.append([*compared, result["first"], result["auto"]])
    print_table([*header, "first call, s", "auto ÷ best other engine"], table)
    gains = [row[5] for row in table if row[3] == "JAX"]
    print(
        f"JAX's time over rspn's: geometric mean {statistics.geometric_mean(gains):.2f}, "
        f"least {min(gains):.2f}"
    )


if __name__ == "__main__":
    chosen = sys.argv[1]
    print(
        json.dumps(echo_state.measure(ECHO, auto_over_best) if chosen == ECHO else measure(chosen))
    )

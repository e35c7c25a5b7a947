"""The LSTM-and-stack network, forward and backward, beside its peers."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.stack_net import CONTENDERS, SIZES
from benchmarks.timing import best_time, in_new_process, print_table


def main(data: Path | None) -> None:
    cold, warm = {}, {}
    for size in SIZES:
        for name in CONTENDERS:
            with tempfile.TemporaryDirectory() as caches:
                # The second process finds its code compiled, so its memory is the job's own.
                for results, first_call_only in ((cold, True), (warm, False)):
                    results[size, name] = in_new_process(
                        "benchmarks.stack_net", name, *size, first_call_only, caches=caches
                    )
        for peer in list(CONTENDERS)[1:-1]:
            answers = warm[size, peer]["answer"], warm[size, "rspn"]["answer"]
            np.testing.assert_allclose(*answers, rtol=1e-3, err_msg=f"{peer} at {size}")

    for title, results, key, scale in [
        ("Time, ms", warm, "time", 1000),
        ("Peak memory above the imported library, MB", warm, "memory", 1),
        ("First call with empty caches, s", cold, "first", 1),
        ("First call in a later process, s", warm, "first", 1),
    ]:
        print(f"{title}\n")
        print_table(
            ["batch × hidden", *CONTENDERS],
            [
                [f"{size[0]} × {size[1]}", *(results[size, n][key] * scale for n in CONTENDERS)]
                for size in SIZES
            ],
        )
    gains = [warm[size, "JAX"]["time"] / warm[size, "rspn"]["time"] for size in SIZES]
    listed = ", ".join(f"{gain:.1f}" for gain in gains)
    print(
        f"JAX's time over rspn's: {listed}; geometric mean {statistics.geometric_mean(gains):.1f}"
    )
    command = [Path(sys.executable).with_name("rspn"), "--help"]
    seconds = best_time(lambda: subprocess.run(command, capture_output=True, check=True))
    print(f"rspn --help: {seconds:.2f} s")

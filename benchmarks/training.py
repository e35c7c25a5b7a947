"""The shipped experiments on five seeds, each from a cold start with an empty kernel cache."""

import json
import tempfile
from pathlib import Path

from benchmarks.timing import cold_start


def main(data: Path | None) -> None:
    print("| Experiment | Seed | Steps | `test/accuracy` | CPU seconds |\n|---|---|---|---|---|")
    for experiment in ("majority", "reverse"):
        for seed in range(5):
            metrics, seconds = _cold_run(experiment, seed)
            steps, accuracy = metrics["train/steps"], metrics["test/accuracy"]
            print(f"| `{experiment}` | {seed} | {steps} | {accuracy:.4f} | {seconds:.1f} |")


def _cold_run(experiment: str, seed: int) -> tuple[dict[str, float], float]:
    with tempfile.TemporaryDirectory() as scratch:
        overrides = [f"experiment={experiment}", f"seed={seed}", "out=run"]
        seconds = cold_start("rspn", "train", *overrides, folder=scratch).cpu_seconds
        return json.loads(Path(scratch, "run", "metrics.json").read_text()), seconds

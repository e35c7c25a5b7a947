"""python -m benchmarks [NAME ...] [--data DIR]

With no name, it times each job beside its peers. `--only SLICE ...` times a part of that.
"""

import argparse
import importlib
import subprocess
import sys
from pathlib import Path

from benchmarks import overview

FOLDER = Path(__file__).parent


def main() -> None:
    known = sorted(
        file.stem for file in FOLDER.glob("[!_]*.py") if "\ndef main(" in file.read_text("utf-8")
    )
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    choices = f"any of {', '.join(known)}, or all"
    parser.add_argument("names", nargs="*", help=choices)
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument("--only", nargs="*", choices=overview.SLICES, default=overview.SLICES)
    arguments = parser.parse_args()
    if not arguments.names:
        overview.run(arguments.only)
        return
    if arguments.names == ["all"]:
        arguments.names = known
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    if len(arguments.names) == 1:
        print(f"\n## {arguments.names[0]}\n", flush=True)
        importlib.import_module(f"benchmarks.{arguments.names[0]}").main(arguments.data)
        return
    data = ["--data", str(arguments.data)] if arguments.data else []
    for name in arguments.names:  # apart, so that one's threads and memory spoil no other
        subprocess.run([sys.executable, "-m", "benchmarks", name, *data], check=True)


if __name__ == "__main__":
    main()

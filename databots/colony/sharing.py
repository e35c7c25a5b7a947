"""A folder's files, scanned in as many processes as the work is worth."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from databots.bot import Assignment, Crew
from databots.colony.formulas import Outline, outlines
from databots.scanning import Scan, explore, open_source
from rspn.errors import InputError

MOST_PROCESSES = 8
"""Each holds its own PyTorch, of about 0.3 GB."""
_SECONDS_A_FILE, _SECONDS_A_BYTE = 0.12, 1e-6
_SECONDS_TO_START = 4


class Scanned(NamedTuple):
    """One file's scan, the ground for the crew to walk, and the sheets for comparing formulas."""

    scan: Scan
    assignment: Assignment
    outlines: list[Outline]


def scan_files(
    readings: Mapping[Path, dict[str, Any]], **exploring: Any
) -> Iterator[Scanned | InputError | OSError]:
    """In order, each file's scan or why it could not be read. `exploring` is as for `explore`."""
    import joblib

    processes = min(count_processes(list(readings)), joblib.cpu_count())
    jobs = (joblib.delayed(_scan)(path, own, exploring) for path, own in readings.items())
    # Unlike multiprocessing, loky does not run the user's script again in each process.
    return iter(joblib.Parallel(processes, return_as="generator", max_nbytes=None)(jobs))


def count_processes(paths: list[Path]) -> int:
    """As many as would each have more work than it takes to start one."""
    seconds = sum(_SECONDS_A_FILE + _SECONDS_A_BYTE * path.stat().st_size for path in paths)
    return max(1, min(MOST_PROCESSES, len(paths), int(seconds / _SECONDS_TO_START)))


def _scan(
    path: Path, reading: dict[str, Any], exploring: dict[str, Any]
) -> Scanned | InputError | OSError:
    try:
        source, crew = open_source(path, seed=exploring["seed"], **reading), Crew()
        scan = explore(source, crew, **exploring)
        scan.take_walk = None
        return Scanned(scan, crew.assigned[0], outlines(source.book))
    except (InputError, OSError) as error:
        return error

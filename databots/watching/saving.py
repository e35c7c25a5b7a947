"""A watcher's state on disk: one safetensors file, with the rest as JSON in its header."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import platformdirs
import safetensors
import safetensors.numpy

from rspn.errors import InputError
from rspn.files import PathLike, atomic_file

FORMAT = 2
"""Format 1 kept no profiles of the columns, and still opens."""
STATE_FILE = "watch.safetensors"


def usual_folder(*identity: Any) -> Path:
    """The user's own place for the state of the watch that this JSON data tells from others."""
    name = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
    return platformdirs.user_state_path("databots") / "watch" / name


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep a second watcher out. The lock goes with its process, even a killed one."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--state needs a folder, but {folder} is a file.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # the state holds rows of the stream
    try:
        lock = filelock.FileLock(folder / "watch.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"Another watcher is using {folder}. Stop it, or give this one its own --state."
        ) from None
    with lock:
        for draft in folder.glob(".*.draft.safetensors"):
            draft.unlink()
        yield


def write_state(folder: PathLike, state: dict[str, Any]) -> None:
    arrays: dict[str, np.ndarray] = {}

    def set_aside(array: np.ndarray) -> dict[str, str]:
        arrays[name := str(len(arrays))] = np.array(array, order="C")
        return {"$array": name}

    header = {"format": str(FORMAT), "state": json.dumps(state, default=set_aside)}
    with atomic_file(Path(folder, STATE_FILE)) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, header))


def read_state(folder: PathLike) -> dict[str, Any]:
    path = Path(folder, STATE_FILE)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if int(header["format"]) <= FORMAT:
                return json.loads(
                    header["state"],
                    object_hook=lambda d: file.get_tensor(d["$array"]) if "$array" in d else d,
                )
    except (safetensors.SafetensorError, OSError, KeyError, ValueError) as error:
        raise InputError(f"Cannot read the state {path} ({error}). --fresh starts again.") from None
    raise InputError(
        f"{path} is in format {header['format']}, and this version reads up to {FORMAT}. "
        "--fresh starts again."
    )

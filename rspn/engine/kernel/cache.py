"""Keeping compiled kernels on disk by content hash, and loading them."""

import functools
import hashlib
import logging
import os
import threading
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import llvmlite
import platformdirs

from rspn.engine.kernel import processor
from rspn.engine.kernel.source import Source
from rspn.errors import InputError
from rspn.files import atomic_file

log = logging.getLogger("rspn")

_loaded: dict[str, dict[str, Callable[..., None]]] = {}
_lock = threading.Lock()


def folder() -> Path:
    return Path(os.environ.get("RSPN_CACHE") or platformdirs.user_cache_path("rspn"))


def load(source: Source, lanes: int, itemsize: int) -> dict[str, Callable[..., None]]:
    """The source's functions, each called with its packed table and a worker's number."""
    with _lock:
        target = processor.host()
        described = f"{_toolchain()} {target} {lanes} {itemsize}\n{source.text}"
        key = hashlib.sha256(described.encode()).hexdigest()
        if key not in _loaded:
            machine_code = _read(key)
            if machine_code is None:
                from rspn.engine.kernel.compiler import compile_source  # only a miss needs it

                log.debug("Compiling a kernel. Later runs will find it in the cache.")
                machine_code = compile_source(source.text, lanes, itemsize, target)
                # With no room, no permission or no home folder, the next process compiles again.
                # An InputError says that another process is writing the same entry.
                with suppress(OSError, RuntimeError, InputError):
                    _write(key, source.text, machine_code)
            _loaded[key] = processor.link(machine_code, source.functions)
        return _loaded[key]


def _path(key: str) -> Path:
    return folder() / f"{key[:32]}.zip"


def _read(key: str) -> bytes | None:
    try:
        with zipfile.ZipFile(_path(key)) as archive:  # a zip checks each member's CRC
            return archive.read(key)
    except Exception:  # damage can show as almost any error, and all mean the same
        return None


def _write(key: str, text: str, machine_code: bytes) -> None:
    with atomic_file(_path(key)) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr("source.py", text)
        archive.writestr(key, machine_code)


@functools.cache
def _toolchain() -> str:
    """Everything besides the source and the processor that decides the machine code."""
    here = Path(__file__).parent
    files = sorted([*here.glob("llvm_*.py"), here / "compiler.py", here / "processor.py"])
    files.append(here.parent / "noise.py")
    ours = hashlib.sha256(b"".join(file.read_bytes() for file in files))
    return f"{llvmlite.__version__} {ours.hexdigest()}"

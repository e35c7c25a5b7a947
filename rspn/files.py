"""Writing results without losing anything."""

import errno
import os
import shutil
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rspn.errors import InputError

PathLike = str | os.PathLike[str]

DRAFTS = ".*.draft"
"""The hidden folders in which files are written. Only a kill leaves one behind."""
PICTURE_ENDINGS = (".png", ".svg", ".pdf")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PAUSES = (0.02, 0.1, 0.4, 1.0)


def check_output(
    path: PathLike, endings: Sequence[str], *, overwrite: bool, inputs: Iterable[PathLike] = ()
) -> Path:
    """`check_place` for a file, whose name must have one of `endings`, if there are any."""
    output = check_place(path, overwrite=overwrite, inputs=inputs)
    if output.is_dir():
        raise InputError(f"The output {output} is a folder.")
    if endings and output.suffix.lower() not in endings:
        raise InputError(f"The output {output} should be a file ending in {' or '.join(endings)}.")
    return output


def check_place(path: PathLike, *, overwrite: bool, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse an output that cannot be written, is or holds an input, or exists unasked."""
    output = Path(path)
    folder = next((parent for parent in output.absolute().parents if parent.exists()), output)
    if not output.is_dir() and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {output}: {folder} is not a folder that can be written.")
    if not output.exists():
        return output
    for source in map(Path, inputs):
        if source.exists() and any(map(output.samefile, [source, *source.resolve().parents])):
            raise InputError(f"The output {output} would replace the input {source}.")
    if not overwrite:
        raise InputError(
            f"{output} already exists. Choose another name, or pass --overwrite "
            "(overwrite=True in Python)."
        )
    return output


@contextmanager
def atomic_file(path: PathLike) -> Iterator[Path]:
    """Yield a draft path that becomes `path` only if the block succeeds.

    The draft has a folder to itself, which is also the place for its temporary files. Writing
    `path` removes earlier drafts of it, so of two writers at once, the first fails.
    """
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    drafts = target.with_name(f".{zlib.crc32(os.fsencode(target.name)):08x}.draft")
    draft = drafts / _new_name() / f"draft{target.suffix}"
    try:
        with naming(target, drafts):
            for earlier in list(drafts.glob("*")):
                with suppress(OSError):  # renamed first, so a live writer loses all or nothing
                    shutil.rmtree(earlier.rename(drafts / _new_name()))
            draft.parent.mkdir(parents=True)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            with suppress(OSError):  # a private file stays private
                shutil.copymode(target, draft)
            move(draft, target)
    except FileNotFoundError:
        if not draft.parent.exists() and target.parent.exists():
            raise InputError(f"Another process is writing {target}. Choose another name.") from None
        raise
    finally:
        shutil.rmtree(draft.parent, ignore_errors=True)
        with suppress(OSError):
            drafts.rmdir()


def write_bytes(path: PathLike, content: bytes) -> None:
    with atomic_file(path) as draft:
        draft.write_bytes(content)


def move(source: Path, target: Path) -> None:
    """Rename in one step, over a file if there is one, and so that a power cut cannot undo it."""
    patiently(lambda: source.replace(target))
    with suppress(OSError):  # Windows cannot open a folder, and some file systems cannot sync one
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def patiently(change: Callable[[], object]) -> None:
    """Windows refuses to move or delete what a program has open, as scanners briefly do."""
    for pause in (*_PAUSES, None):
        try:
            change()
            return
        except PermissionError as error:
            if pause is None:
                error.strerror = f"{error.strerror}, or it is open in another program"
                raise
            time.sleep(pause)


@contextmanager
def naming(output: Path, drafts: Path) -> Iterator[None]:
    """Make an OSError name the output, where it would name one of its `drafts` or nothing."""
    try:
        yield
    except OSError as error:
        if isinstance(error.filename, str | Path):
            is_ours = Path(error.filename).absolute().is_relative_to(drafts.absolute())
        else:
            is_ours = error.errno in _NO_ROOM
        if is_ours:
            error.filename = str(output)
        raise


def _new_name() -> str:
    return uuid.uuid4().hex[:8]

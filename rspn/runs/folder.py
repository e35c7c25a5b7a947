"""Claiming a run folder, and replacing its contents in one step.

A new run is written in `unfinished/`. Renaming that to `.finished/` commits it; its files then
move up one by one, and until they have, readers prefer them. So a kill at any moment leaves the
old run or the new one, whole.
"""

import filecmp
import functools
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from rspn.errors import InputError
from rspn.files import DRAFTS, PathLike, check_place, move, naming, patiently

RECORD = "run.json"
WEIGHTS = "weights.safetensors"
HISTORY = "history"
"""The folder of TensorBoard events and checkpoints, with a folder for each further stage."""
CHECKPOINT = "checkpoint.safetensors"
DRAFT = "unfinished"
_OWN_HISTORY = re.compile(rf"{re.escape(CHECKPOINT)}|events\.out\.tfevents\.\d+\.rspn")
_COMMITTED = ".finished"
_LOCK = ".rspn-lock"


def check_folder(path: PathLike, *, overwrite: bool, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse a folder that exists, or with `overwrite`, one that is neither a run nor empty."""
    folder = Path(path)
    if folder.exists() and not _is_run_or_empty(folder):
        raise InputError(f"{folder} exists and is not a run, so it stays. Choose another name.")
    if not overwrite and checkpoints_in(folder / DRAFT):
        raise InputError(
            f"{folder} already exists, and is still training or was interrupted. Continue it with "
            "resume=true, or start again with --overwrite."
        )
    return check_place(folder, overwrite=overwrite, inputs=inputs)


@contextmanager
def drafting(
    path: PathLike, *, overwrite: bool, resume: bool = False, inputs: Iterable[PathLike] = ()
) -> Iterator[Path]:
    """Lock a run folder and yield a draft, which replaces the run if the block succeeds.

    With `resume` the draft starts with the history of the last attempt. A draft that fails is
    kept only if it has a new checkpoint.
    """
    folder = check_folder(path, overwrite=overwrite or resume, inputs=inputs)
    draft = folder / DRAFT
    with naming(folder, draft), _locked(folder, may_exist=overwrite or resume):
        try:
            _settle(folder)
            _start_draft(folder, resume)
            yield draft
            move(draft, folder / _COMMITTED)
            _settle(folder)
        finally:
            if draft.exists() and not _has_new_checkpoint(folder):
                with suppress(OSError):
                    _discard(draft)


def checkpoints_in(folder: Path) -> list[Path]:
    """Those of a run or of a draft, relative to it."""
    return [path.relative_to(folder) for path in (folder / HISTORY).rglob(CHECKPOINT)]


def unused_folder() -> Path:
    return Path("runs", f"{time.strftime('%Y-%m-%d-%H%M%S')}-{uuid.uuid4().hex[:4]}")


def locate(folder: Path, name: str) -> Path:
    """Where the run's file `name` is."""
    committed = folder / _COMMITTED / name
    return committed if committed.exists() else folder / name


@contextmanager
def _locked(folder: Path, may_exist: bool) -> Iterator[None]:
    """A folder that is made here is removed again if it stays empty."""
    in_use = InputError(f"{folder} is in use by another run. Choose another name.")
    is_new, lock = not folder.exists(), filelock.FileLock(folder / _LOCK, timeout=0)
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        folder.mkdir(exist_ok=may_exist)  # if it may not, this is the claim: only one process can
    except FileExistsError:
        raise in_use from None
    try:
        with lock:
            yield
    except filelock.Timeout:
        is_new = False
        raise in_use from None
    finally:
        if is_new and _is_empty(folder):
            with suppress(OSError):
                (folder / _LOCK).unlink(missing_ok=True)
                folder.rmdir()


def _is_run_or_empty(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    names = {entry.name for entry in folder.iterdir()}
    # The lock's file is not proof enough: on Windows it goes when the lock does.
    is_begun = (folder / DRAFT / HISTORY).is_dir() or bool(names & {_LOCK, _COMMITTED})
    return {RECORD, WEIGHTS} <= names or is_begun or not names


def _is_empty(folder: Path) -> bool:
    return all(entry.name == _LOCK for entry in folder.iterdir())


def _has_new_checkpoint(folder: Path) -> bool:
    new = checkpoints_in(folder / DRAFT)
    return len(filecmp.cmpfiles(folder / DRAFT, folder, list(map(str, new)), False)[0]) < len(new)


def _start_draft(folder: Path, resume: bool) -> None:
    draft = folder / DRAFT
    if resume and checkpoints_in(draft):
        for stale in list(draft.rglob(DRAFTS)):
            shutil.rmtree(stale)
        return
    if draft.exists():
        _discard(draft)
    if resume and checkpoints_in(folder):
        # Copied aside first, so that a kill never leaves half a history to resume from.
        for name in _files_in(folder / HISTORY, own=True):
            (draft / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(folder / HISTORY / name, draft / "copy" / name)
        move(draft / "copy", draft / HISTORY)
    (draft / HISTORY).mkdir(parents=True, exist_ok=True)


def _settle(folder: Path) -> None:
    committed = folder / _COMMITTED
    if not committed.exists():
        return
    history = folder / HISTORY
    if (committed / HISTORY).exists() and history.is_symlink():
        history.unlink()
    elif (committed / HISTORY).exists() and history.is_dir():
        _keep_users_files(history, committed / HISTORY)
        patiently(functools.partial(shutil.rmtree, history))
    for entry in list(committed.iterdir()):
        if entry.is_dir() and _is_empty(entry):
            entry.rmdir()
        else:
            move(entry, folder / entry.name)
    committed.rmdir()


def _discard(draft: Path) -> None:
    _keep_users_files(draft / HISTORY, draft.parent / HISTORY)
    shutil.rmtree(draft)


def _keep_users_files(history: Path, refuge: Path) -> None:
    """Move whatever no run wrote out of a history that is about to be removed."""
    for name in _files_in(history, own=False):
        kept = refuge / name
        if os.path.lexists(kept):
            kept = kept.with_stem(f"{kept.stem}-{uuid.uuid4().hex[:4]}")
        kept.parent.mkdir(parents=True, exist_ok=True)
        move(history / name, kept)


def _files_in(history: Path, own: bool) -> list[Path]:
    """Those that a run wrote, or else the rest, relative to it. Drafts are neither."""
    found = []
    for path in history.rglob("*"):
        name = path.relative_to(history)
        is_file = path.is_symlink() or not path.is_dir()
        if is_file and not any(parent.match(DRAFTS) for parent in name.parents):
            is_own = bool(_OWN_HISTORY.fullmatch(path.name)) and not path.is_symlink()
            found += [name] * (is_own == own)
    return found

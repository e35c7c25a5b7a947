"""Killing commands at random moments, and checking what is left and what resuming gives."""

import collections
import contextlib
import hashlib
import io
import itertools
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import rspn
from benchmarks.timing import print_table
from rspn import cli
from rspn.files import DRAFTS
from rspn.runs.folder import checkpoints_in
from rspn.tabular import fitting
from rspn.tabular.reporting import pictures
from rspn.training import checkpoint, trainer

KILLS = 200
_TRAIN = "train out=run trainer.checkpoint_seconds=0 "
_MAJORITY = _TRAIN + "experiment=majority trainer.validate_every=5 "
JOBS = {
    "BPTT": _TRAIN + "experiment=reverse task.train_length=3 task.test_length=4 engine=eager "
    "trainer.steps=12 trainer.validate_every=3 trainer.harden=[3,9] trainer.restarts=1",
    "evolution": _MAJORITY + "trainer.steps=40 trainer.method=evolution",
    "fallback": _MAJORITY + "trainer.steps=60 trainer.learning_rate=1e-6 trainer.patience=2",
    "growth": _TRAIN + "experiment=two_spirals grow.recruits=5 grow.epochs=20",
    "pruning": _MAJORITY + "trainer.steps=10 prune=skeleton prune.steps=10 prune.patience=2",
    "fit": "fit table.csv --target y --out run model=tiny trainer.steps=20 "
    "trainer.checkpoint_seconds=0",
    "saving": "import old.xlsx --out run --overwrite",
    "export": "export old book.xlsx --rows 30 --overwrite",
}
"""The last two replace an earlier result. The others are resumed."""
_CHANGES = {"open", "os.mkdir", "os.rename", "os.remove", "os.rmdir"}

Fault = Callable[[], None]


@dataclass
class Outcome:
    status: int | None = None
    """None if the process died."""
    errors: str = ""
    seconds: float = 0.0
    changes: int = 0
    """Calls that made, moved or removed a file."""
    checkpoints: list[tuple[str, str, bool]] = field(default_factory=list)
    """The stage, the content's hash, and whether the write had returned."""


def processes() -> Any:
    """New processes that start with everything imported, where the system can fork."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__spec__.name, "benchmarks._warm"])
    return context


def prepare(folder: Path) -> None:
    """The inputs of every job, and the earlier results that two of them replace."""
    rows = [f"{n % 7},{n * n % 11},{n % 7 + n * n % 11 / 3:.2f}" for n in range(60)]
    (folder / "table.csv").write_text("\n".join(["a,b,y", *rows]))
    for size, name in enumerate(("old", "older"), 2):
        graph = rspn.Graph(x=2)
        graph.add("y", rspn.nodes.Dense(size), "x")
        rspn.export(rspn.save(graph.build(), folder / name), folder / f"{name}.xlsx", rows=3)


def set_out(job: str, inputs: Path, folder: Path) -> Path:
    shutil.copytree(inputs, folder)
    if job == "saving":
        (folder / "older").rename(folder / "run")
    if job == "export":
        (folder / "older.xlsx").rename(folder / "book.xlsx")
    return folder


def attempt(job: str, folder: Path, fault: Fault | None = None, resume: bool = False) -> Outcome:
    """Run the job's command in a process of its own, which calls `fault` first."""
    arguments = JOBS[job].split() + ["resume=true"] * (resume and "--overwrite" not in JOBS[job])
    context, outcome = processes(), Outcome()
    news, sender = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(arguments, folder, fault, sender))
    process.start()
    sender.close()
    with contextlib.suppress(EOFError):
        while isinstance(message := news.recv(), tuple):
            outcome.checkpoints.append(message)
        vars(outcome).update(message)
    process.join()
    return outcome


def result(job: str, folder: Path) -> Any:
    """What the job leaves, in a form to compare."""
    if job == "export":
        with zipfile.ZipFile(folder / "book.xlsx") as book:
            return [book.read(name) for name in book.namelist() if "worksheets" in name]
    run = rspn.load(folder / "run")
    return {n: w.numpy().tobytes() for n, w in run.net.state_dict().items()}, run.metrics


def verdicts(job: str, folder: Path, broken: Outcome, whole: Outcome, wanted: Any) -> list[str]:
    """What is wrong after a `broken` attempt and its resumption. `whole` gave `wanted`."""
    wrong, allowed = [], collections.defaultdict(set)
    for stage, digest, is_finished in broken.checkpoints:
        if is_finished:
            allowed[stage] = {digest}
        elif stage in allowed:  # the write may have got as far as its rename
            allowed[stage].add(digest)
    homes = [folder / "run" / name for name in ("unfinished", ".finished", "")]
    found = {_hash((home / name).read_bytes()) for home in homes for name in checkpoints_in(home)}
    if not all(digests & found for digests in allowed.values()):
        wrong.append("lost a checkpoint")
    if "--overwrite" in JOBS[job]:
        earlier = set_out(job, folder.with_name("inputs"), folder.with_suffix(".earlier"))
        if result(job, folder) not in (wanted, result(job, earlier)):
            wrong.append("harmed the earlier result")
    resumed = attempt(job, folder, resume=True)
    if resumed.status != 0 or result(job, folder) != wanted:
        wrong.append(f"another result {resumed.errors}")
    # A stage that resumes may write its last checkpoint once more.
    if _finished(resumed) > _finished(whole) - _finished(broken) + len(allowed):
        wrong.append("did finished work again")
    if [*folder.rglob(DRAFTS), *folder.rglob("unfinished"), *folder.glob("temp/*")]:
        wrong.append("left a draft")
    return wrong


def die() -> None:
    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))  # Windows has only the second


@dataclass
class KillAfter:
    seconds: float

    def __call__(self) -> None:
        threading.Timer(self.seconds, die).start()


@dataclass
class AtChange:
    """Calls `harm` just before the change of a file with this number."""

    number: int
    harm: Fault = die

    def __call__(self) -> None:
        numbers = itertools.count()
        on_change(lambda event: self.harm() if next(numbers) == self.number else None)


def on_change(react: Callable[[str], object]) -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        is_read = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if event in _CHANGES and not is_read:
            react(event)

    sys.addaudithook(hook)


def _work(arguments: list[str], folder: Path, fault: Fault | None, sender: Any) -> None:
    os.chdir(folder)
    tempfile.tempdir = str(folder / "temp")
    Path(tempfile.tempdir).mkdir(exist_ok=True)
    sys.dont_write_bytecode, write, changes = True, checkpoint.write_bytes, []

    def reported(path: Path, content: bytes) -> None:
        sender.send((str(path), _hash(content), False))
        write(path, content)
        sender.send((str(path), _hash(content), True))

    checkpoint.write_bytes = reported
    # Drawing changes no file, and would take most of the time and so most of the kills.
    trainer.draw = trainer.draw_run = trainer.draw_memories = _blank
    fitting.draw_graph = pictures.draw = _blank
    sys.stdout, sys.stderr = io.StringIO(), io.StringIO()
    on_change(changes.append)
    start = time.perf_counter()
    try:
        if fault:
            fault()
        cli.main(arguments)
    except SystemExit as stop:
        status, errors = stop.code, sys.stderr.getvalue()
    except BaseException as error:
        status, errors = -1, repr(error)
    seconds = time.perf_counter() - start
    sender.send({"status": status, "errors": errors, "seconds": seconds, "changes": len(changes)})
    os._exit(0)  # without waiting for a timer


def _blank(*arguments: Any, **named: Any) -> bytes:
    return bytes(24)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _finished(outcome: Outcome) -> int:
    return sum(is_finished for _, _, is_finished in outcome.checkpoints)


def main(data: Path | None, kills: int = KILLS) -> None:
    """Half of the kills come at a random time, and half at a random change of a file."""
    chance, rows = random.Random(0), []
    os.environ["OMP_NUM_THREADS"] = "1"
    for job in JOBS:
        with tempfile.TemporaryDirectory() as scratch:
            (inputs := Path(scratch, "inputs")).mkdir()
            prepare(inputs)
            folders = (set_out(job, inputs, Path(scratch, str(n))) for n in itertools.count())
            whole = attempt(job, folder := next(folders))
            wanted, landed, midway, wrong = result(job, folder), 0, 0, []
            while landed < kills // len(JOBS):
                at_time = KillAfter(chance.uniform(0, whole.seconds))
                fault = at_time if landed % 2 else AtChange(chance.randrange(whole.changes))
                broken = attempt(job, folder := next(folders), fault)
                if broken.status is None:  # or it had finished by then
                    landed, midway = landed + 1, midway + bool(_finished(broken))
                    wrong += verdicts(job, folder, broken, whole, wanted)
            rows.append([job, landed, midway, "; ".join(wrong) or "none"])
    print_table(["Job", "Kills", "After a checkpoint", "Faults"], rows)

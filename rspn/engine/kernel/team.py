"""Running a kernel's shares on several threads.

PyTorch's OpenMP threads spin for a while after each of its operations. So they start a share at
once, and they would take the cores from any other threads. Those serve only as the fallback.
"""

import ctypes
import functools
import multiprocessing
import os
import struct
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rspn.engine.internals import extension_file

_ON_TEAM = """
define internal void @each_share(ptr %given) {{
start:
  %job = load {{ptr, ptr, i64}}, ptr %given
  %function = extractvalue {{ptr, ptr, i64}} %job, 0
  %table = extractvalue {{ptr, ptr, i64}} %job, 1
  %shares = extractvalue {{ptr, ptr, i64}} %job, 2
  %first = call i32 {omp_get_thread_num}()
  %stride = call i32 {omp_get_num_threads}()
  br label %test
test:
  %number = phi i32 [%first, %start], [%next, %run]
  %share = zext i32 %number to i64
  %is_left = icmp slt i64 %share, %shares
  br i1 %is_left, label %run, label %end
run:
  call void %function(ptr %table, i64 %share)
  %next = add i32 %number, %stride
  br label %test
end:
  ret void
}}

define void @on_team(ptr %job, i64 %unused) {{
  %threads = load i32, ptr {threads}
  call void {GOMP_parallel}(ptr @each_share, ptr %job, i32 %threads, i32 0)
  ret void
}}
"""
"""For a job of (function, table, shares), each of the team's threads runs its own shares."""

_SOFT_PAUSE = 1
_FIRST_PROCESS = os.getpid()


class Crowding:
    """A context for calls that use the team, which rests it while other programs hold the cores.

    Threads that meet at every step wait long for one that has lost its core. One thread then runs
    all the shares, which gives the same bits.
    """

    WINDOW, FEWEST_CORES, REST = 0.1, 1.2, 15
    """Calls of that many seconds that get fewer cores rest the team that many times as long."""

    def __init__(self) -> None:
        self.threads = ctypes.c_int(0)
        """As OpenMP takes it: 0 is all."""
        self._seconds = self._cpu_seconds = self._resting_until = 0.0
        self._start = 0.0, 0.0

    def __enter__(self) -> None:
        self._start = time.perf_counter(), time.process_time()
        self.threads.value = self._start[0] < self._resting_until

    def __exit__(self, *_: object) -> None:
        if self.threads.value:
            self.threads.value = 0
            return
        now = time.perf_counter()
        self._seconds += now - self._start[0]
        self._cpu_seconds += time.process_time() - self._start[1]
        if self._seconds >= self.WINDOW:
            if self._cpu_seconds < self.FEWEST_CORES * self._seconds:
                self._resting_until = now + self.REST * min(self._seconds, 1)
            self._seconds = self._cpu_seconds = 0.0


crowding = Crowding()


def run_on_workers(function: Any, table: Any, workers: int, memory: Any) -> None:
    """Call `function(table, n)` for each worker. Threads hold `memory`, in case of Ctrl-C."""
    if isinstance(table, bytes) and (on_team := _openmp(os.getpid())):
        on_team(struct.pack("3q", _address(function), _address(table), workers), 0)
        return
    pool = _threads(os.getpid())
    others = [pool.submit(lambda n, _: function(table, n), n, memory) for n in range(1, workers)]
    function(table, 0)
    for other in others:
        other.result()


def team_address() -> int:
    """Of the function by which a kernel gives a job to OpenMP's threads, or 0."""
    return _address(_openmp(os.getpid()))


@functools.cache
def _openmp(process: int) -> Callable[..., None] | None:
    """None in a process that may be a fork, where OpenMP would wait for its parent's threads."""
    if process != _FIRST_PROCESS or multiprocessing.parent_process():
        return None
    try:
        runtime = ctypes.CDLL(extension_file)
        names = ("GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads")
        calls = {name: f"inttoptr (i64 {_address(runtime[name])} to ptr)" for name in names}
        calls["threads"] = f"inttoptr (i64 {ctypes.addressof(crowding.threads)} to ptr)"
        pause = runtime.omp_pause_resource_all
        os.register_at_fork(before=lambda: pause(_SOFT_PAUSE))  # so a child starts its own
    except (AttributeError, OSError):
        return None
    from llvmlite import binding

    from rspn.engine.kernel.processor import host, link

    machine = host().machine()
    code = machine.emit_object(binding.parse_assembly(_ON_TEAM.format(**calls)))
    return link(code, ["on_team"])["on_team"]


def _address(thing: Any) -> int:
    return ctypes.cast(thing, ctypes.c_void_p).value or 0


@functools.cache
def _threads(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a fork does not inherit threads."""
    return ThreadPoolExecutor(os.cpu_count(), "rspn")

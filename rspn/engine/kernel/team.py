"""Running a kernel's shares on several threads.

PyTorch's OpenMP threads spin for a while after each of its operations. So they start a share at
once, and they would take the cores from any other threads. Those serve only as the fallback.
"""

import ctypes
import functools
import multiprocessing
import os
import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

_EACH_SHARE = """
define void @each_share(ptr %given) {
start:
  %job = load {ptr, ptr, ptr, ptr, i64}, ptr %given
  %own_number = extractvalue {ptr, ptr, ptr, ptr, i64} %job, 0
  %team_size = extractvalue {ptr, ptr, ptr, ptr, i64} %job, 1
  %function = extractvalue {ptr, ptr, ptr, ptr, i64} %job, 2
  %table = extractvalue {ptr, ptr, ptr, ptr, i64} %job, 3
  %shares = extractvalue {ptr, ptr, ptr, ptr, i64} %job, 4
  %first = call i32 %own_number()
  %stride = call i32 %team_size()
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
}
"""
"""for share in range(own_number(), shares, team_size()): function(table, share)"""

_SOFT_PAUSE = 1
_FIRST_PROCESS = os.getpid()


def run_on_workers(function: Any, table: Any, workers: int, memory: Any) -> None:
    """Call `function(table, n)` for each worker. Threads hold `memory`, in case of Ctrl-C."""
    if isinstance(table, bytes) and (run := _openmp(os.getpid())):
        run(function, table, workers)
        return
    pool = _threads(os.getpid())
    others = [pool.submit(lambda n, _: function(table, n), n, memory) for n in range(1, workers)]
    function(table, 0)
    for other in others:
        other.result()


def wakes_quickly() -> bool:
    return _openmp(os.getpid()) is not None


@functools.cache
def _openmp(process: int) -> Callable[[Any, bytes, int], None] | None:
    """None in a process that may be a fork, where OpenMP would wait for its parent's threads."""
    if process != _FIRST_PROCESS or multiprocessing.parent_process():
        return None
    try:
        runtime = ctypes.CDLL(torch._C.__file__)
        parallel, pause = runtime.GOMP_parallel, runtime.omp_pause_resource_all
        queries = _address(runtime.omp_get_thread_num), _address(runtime.omp_get_num_threads)
        os.register_at_fork(before=lambda: pause(_SOFT_PAUSE))  # so a child starts its own
    except (AttributeError, OSError):
        return None
    from llvmlite import binding

    from rspn.engine.kernel.processor import host, link

    code = host().machine().emit_object(binding.parse_assembly(_EACH_SHARE))
    (each_share,) = link(code, ["each_share"]).values()

    def run(function: Any, table: bytes, workers: int) -> None:
        job = struct.pack("4Pq", *queries, _address(function), _address(table), workers)
        # A smaller team than PyTorch's would end the other threads.
        parallel(each_share, job, max(workers, torch.get_num_threads()), 0)

    return run


def _address(thing: Any) -> int | None:
    return ctypes.cast(thing, ctypes.c_void_p).value


@functools.cache
def _threads(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a fork does not inherit threads."""
    return ThreadPoolExecutor(os.cpu_count(), "rspn")

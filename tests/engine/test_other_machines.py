"""Other processors and systems, other libraries, and a cache that cannot be written."""

import errno
import multiprocessing
import sys
import zipfile

import pytest
import torch
from llvmlite import binding

from rspn import NotFusable
from rspn.engine.kernel import cache, calls, compiler, processor
from rspn.engine.kernel.processor import Processor
from rspn.engine.kernel.products import routines
from rspn.engine.kernel.source import generate
from rspn.engine.trace import trace
from rspn.nodes import RNN
from tests.engine.support import Through, alone, assert_matches_eager


def mixed_net():
    return alone(Through(lambda x, n: x.sigmoid().log() * x.erf().floor() + x.sin())).float()


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability()[:3] != "AVX", reason="needs AVX2")
@pytest.mark.parametrize("name", ["x86-64", "x86-64-v3"], ids=["SSE2", "AVX2"])
def test_kernels_agree_on_older_processors(name, monkeypatch):
    older = processor.host()._replace(name=name, features="")
    monkeypatch.setattr(processor, "host", lambda: older)
    monkeypatch.setattr(routines, "ACCUMULATORS", 6)
    assert_matches_eager(mixed_net(), torch.randn(19, 4, 3), 1e-4)


@pytest.mark.parametrize(
    ("triple", "magic"),
    [
        ("arm64-apple-darwin", b"\xcf\xfa\xed\xfe"),
        ("aarch64-unknown-linux-gnu", b"\x7fELF"),
        ("x86_64-pc-windows-msvc-elf", b"\x7fELF"),
    ],
)
def test_kernels_compile_for_other_systems(triple, magic):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        binding.Target.from_triple(triple)
    except RuntimeError:
        pytest.skip("this llvmlite lacks the target")
    program = trace(mixed_net().circuit, {"node": (6,)}, torch.float32, ["node.mix.weight"])
    text = generate(program, (), 16, 4).text
    assert compiler.compile_source(text, 16, 4, Processor(triple, "", "")).startswith(magic)


def total_of(net, x):
    with torch.no_grad():
        return float(net(x)[0]["node"].sum())


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_process_gets_threads_of_its_own(monkeypatch):
    monkeypatch.setattr(calls, "WORK_FOR_A_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    net, x = alone(RNN(2)), torch.randn(2, 3, 3)
    expected = total_of(net, x)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(total_of(net, x) != expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_full_disk_leaves_nothing_in_the_cache(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setenv("RSPN_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_loaded", {})
    monkeypatch.setattr(zipfile.ZipFile, "writestr", full)
    x, net = torch.randn(1, 3, 3), alone(RNN(2))
    fused, net.engine = total_of(net, x), "eager"
    assert fused == pytest.approx(total_of(net, x))
    assert not list(tmp_path.iterdir())


def without_the_tracer(monkeypatch):
    monkeypatch.delitem(sys.modules, "rspn.engine.fused", raising=False)
    monkeypatch.setitem(sys.modules, "rspn.engine.trace", None)


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.delattr(binding, "create_mcjit_compiler"),
        without_the_tracer,
    ],
)
def test_auto_runs_eagerly_where_a_library_differs(change, monkeypatch, caplog):
    net, x = alone(RNN(2), "eager"), torch.randn(1, 20, 3)
    expected, net.engine = net(x), "auto"
    monkeypatch.setattr(cache, "_loaded", {})
    change(monkeypatch)
    for _ in range(2):
        torch.testing.assert_close(net(x), expected)
    assert net.engine_used == "eager"
    assert caplog.text.count("runs eagerly") == 1


def test_fused_refuses_where_a_library_differs(monkeypatch):
    without_the_tracer(monkeypatch)
    with pytest.raises(NotFusable, match="differs"):
        alone(RNN(2))(torch.randn(1, 2, 3))

"""The few tests that compile machine code."""

import os
import subprocess
import sys
import zipfile

import pytest
import torch

from rspn import Graph, Node, Vector
from rspn.engine.conditional import when
from rspn.engine.kernel import cache, calls, sweeps
from rspn.files import write_bytes
from rspn.nodes import RNN
from tests.engine.support import Through, alone, assert_matches_eager, stack_net


@pytest.mark.parametrize(
    ("dtype", "batch", "tolerance"), [(torch.float32, 37, 1e-4), (torch.float64, 3, 1e-9)]
)
def test_stack_net_on_two_threads(dtype, batch, tolerance, monkeypatch):
    monkeypatch.setattr(calls, "WORK_FOR_A_THREAD", 1)
    monkeypatch.setattr(sweeps, "WEIGHTS_FOR_A_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    net = stack_net("fused", hidden=35, depth=9).to(dtype)
    x, lengths = torch.randn(batch, 21, 3, dtype=dtype), torch.randint(0, 22, (batch,))
    assert_matches_eager(net, x, tolerance, lengths=lengths)
    # Two tapes alive at once, and one of them read twice.
    first, second = (net(part)[0]["y"].sum() for part in (x, -x))
    weight = net["controller"].gates.weight
    (once,) = torch.autograd.grad(first, weight, retain_graph=True)
    second.backward()
    assert torch.equal(torch.autograd.grad(first, weight)[0], once)
    assert torch.equal(torch.autograd.grad(net(x)[0]["y"].sum(), weight)[0], once)


@pytest.mark.parametrize(
    ("dtype", "batch", "tolerance"), [(torch.float32, 2, 1e-4), (torch.float64, 17, 1e-9)]
)
def test_long_sums_and_weights_that_differ_by_sample(dtype, batch, tolerance):
    def function(x, node):
        sums = [(x.repeat(1, 16)[:, :size] * node.table[0, 0]).tanh() for size in (25, 26, 27, 96)]
        return x * torch.stack([part.mean(1) for part in sums], 1).sum(1, keepdim=True) @ node.table

    net, x = alone(Through(function)).to(dtype), torch.randn(batch, 3, 3, dtype=dtype)
    population = {"node.table": (torch.randn(batch, 6, 6, dtype=dtype) / 2).requires_grad_()}
    assert_matches_eager(net, x, tolerance, population=population)


@pytest.mark.parametrize("size", [7, 24])
def test_a_lone_sample_runs_on_vectors_of_any_width(size):
    def function(x, node):
        wide = x.repeat(1, 4)[:, :size]
        return ((x[:, :, None] * wide[:, None]).exp() + 1).log().softmax(1).square().sum(2)

    assert_matches_eager(alone(Through(function)).float(), torch.randn(2, 3, 3), 1e-5)


class Rarely(Node):
    def __init__(self):
        super().__init__(output=Vector(40), state=Vector(40))
        self.wide = torch.nn.Linear(40, 40)

    def step(self, x, h):
        h = h / 2 + x[:, 1:2]
        (h,) = when(x[:, 0] > 0, lambda h: (self.wide(h).tanh(),), (h,), (h,))
        return h, h


def test_a_branch_taken_by_none_some_or_all_samples():
    net, x = alone(Rarely()).float(), torch.randn(21, 9, 3)
    x[..., 0] += torch.linspace(-4, 4, 9)
    with torch.no_grad():
        fused = net(x)
        net.engine = "eager"
        torch.testing.assert_close(fused, net(x))


SCRIPT = """
import sys, torch, rspn
torch.manual_seed(0)
graph = rspn.Graph(x=2)
graph.add("secret_name", rspn.nodes.RNN(3), "x")
with torch.no_grad():
    total = graph.build(engine="fused")(torch.ones(1, 4, 2))[0]["secret_name"].sum()
print(float(total), "rspn.engine.kernel.compiler" in sys.modules)
"""


@pytest.mark.slow
def test_the_cache_saves_a_compile_and_its_damage_costs_one(tmp_path):
    graph = Graph(x=2)
    graph.add("h", RNN(3), "x")
    expected = graph.build(engine="eager")(torch.ones(1, 4, 2))[0]["h"].sum().item()

    def compiles(folder, processes=1):
        environment = os.environ | {"RSPN_CACHE": str(folder)}
        command = [sys.executable, "-c", SCRIPT]
        started = [
            subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
            for _ in range(processes)
        ]
        answers = [process.communicate()[0].split() for process in started]
        assert [float(total) for total, _ in answers] == [pytest.approx(expected, 1e-5)] * processes
        return any(compiled == "True" for _, compiled in answers)

    assert compiles(tmp_path, processes=2)
    (entry,) = tmp_path.iterdir()
    assert b"secret_name" not in entry.read_bytes()
    assert not compiles(tmp_path)
    damaged = bytearray(entry.read_bytes())
    damaged[-1500] ^= 1
    entry.write_bytes(damaged)
    assert compiles(tmp_path)
    assert entry.read_bytes() != damaged
    assert compiles(entry / "cannot be written")


def test_a_kernel_is_used_when_another_process_takes_over_its_cache_entry(tmp_path, monkeypatch):
    write = zipfile.ZipFile.writestr

    def overtaken(archive, name, content):
        write(archive, name, content)
        if name != "source.py":  # as another process does, this clears the first one's draft
            write_bytes(cache._path(name), b"the other's")

    monkeypatch.setenv("RSPN_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_loaded", {})
    monkeypatch.setattr(zipfile.ZipFile, "writestr", overtaken)
    assert_matches_eager(alone(RNN(2)), torch.randn(1, 3, 3).double())
    assert {entry.read_bytes() for entry in tmp_path.iterdir()} == {b"the other's"}

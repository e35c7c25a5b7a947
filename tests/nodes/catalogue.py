"""A small example of every registered node: a graph, and random inputs for it."""

import os
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

import rspn
from rspn import Bits, Graph, Grid, Integer, Network, Symbol, Text, delayed, nodes
from rspn.nodes.forecasting.readout import PATHS
from rspn.nodes.forecasting.scaling import RATES
from rspn.nodes.forecasting.seasons import Reading

WORDS = ["running", "cats", "", "a1", "Ünï", "42"]
PATTERNS = [[1, -1, 1, -1], [1, 1, -1, -1]]
_folder = tempfile.TemporaryDirectory(prefix="rspn-catalogue-")


class Example(NamedTuple):
    name: str
    """The registered name, then a note if the node has several examples."""
    graph: Callable[[], Graph]
    traces: bool = True
    """False for Python code, which has no Program."""
    smooth: bool = True
    """False where the gradient is by design not that of finite differences."""

    def build(self, engine="eager") -> Network:
        """In float64 and eval mode, with the same weights at every call."""
        with torch.random.fork_rng():
            torch.manual_seed(1)
            return self.graph().build(engine=engine).double().eval()


def inputs_for(net, batch=3, steps=5, seed=0):
    """Random [batch, steps, ...] values for each of the network's inputs."""
    random = np.random.default_rng(seed)

    def draw(signal):
        shape = (batch, steps, *signal.shape)
        if isinstance(signal, Text):
            return random.choice(np.array(WORDS, dtype=object), shape)
        if isinstance(signal, Integer):
            return torch.tensor(random.integers(getattr(signal, "count", 5), size=shape))
        values = (
            random.integers(2, size=shape)
            if isinstance(signal, Bits)
            else random.normal(size=shape)
        )
        return torch.tensor(values, dtype=net.dtype)

    return {name: draw(signal) for name, signal in net.wiring.inputs.items()}


def alone(name, make, traces=True, smooth=True, **ports):
    """The node, called y, reading one input for each port."""
    ports = ports or {"x": 2}

    def graph():
        graph = Graph(**ports)
        graph.add("y", make(), **{port: port for port in ports})
        return graph

    return Example(name, graph, traces, smooth)


def small_loop():
    graph = Graph(x=2)
    graph.add("h", nodes.Dense(2, "tanh"), "x", delayed("h", 2))
    return graph


def saved_run():
    rspn.save(small_loop().build(), f"{_folder.name}/run", overwrite=True)
    return rspn.SavedRun(f"{_folder.name}/run", frozen=False)


def lookup():
    path = os.path.relpath(f"{_folder.name}/words.db")
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE IF NOT EXISTS words AS SELECT 'cats' word, 4 legs")
    return nodes.Lookup(path, "words", "word", "legs", output="integer", otherwise=0)


@rspn.register("catalogue_square")
def square(n: int, plus: int) -> int:
    return n * n + plus


def square_node():
    return nodes.Function(square, settings={"plus": 1}, formula="{n}*{n}+1")


def layers():
    return nodes.Wrapped(nn.Sequential(nn.Linear(2, 3), nn.LayerNorm(3), nn.GELU()))


def switch():
    graph = Graph(x=2)
    graph.add("dice", nodes.Noise())
    graph.add("y", nodes.Switch(nodes.Dense(2), nodes.MLP(2, 3, "tanh")), "x", "dice")
    return graph


def choice():
    graph = Graph(x=2, other=2)
    graph.add("dice", nodes.Noise(2))
    graph.add("y", nodes.Choice(2), "x", "dice", "x", "other")
    return graph


def noise():
    graph = Graph(x=2)
    graph.add("dice", nodes.Noise(2, "normal"))
    graph.add("y", nodes.RNN(2), "x", "dice")
    return graph


WRITING = {"cue": 4, "write": Bits(1)}
PAIRS = {"left": 4, "right": 4, "write": Bits(1)}

READING = Bits(len(Reading._fields))


def blend():
    """`Scaling` gives it a power that can be undone."""
    graph = Graph(x=2, paths=len(PATHS), pretrained=3, steps=4, smoothed=6, signs=3)
    graph.add("scaling", nodes.Scaling(0), "x")
    graph.add(
        "y", nodes.Blend(), "paths", "pretrained", "steps", "smoothed", "signs", "scaling.undo"
    )
    return graph


CATALOGUE = [
    alone("bends", lambda: nodes.Bends(numbers=[0, 2], steps=[0, 0, 2]), x=3),
    alone("ensemble", lambda: nodes.Ensemble(2, [3, 2], 2), x=3, straight=2, keep=3),
    alone("ensemble-split", lambda: nodes.Ensemble(2, [3], 1, 1, split=True), smooth=False, x=4),
    alone(
        "held_inputs", lambda: nodes.HeldInputs([0, 2], [[1], [1, 3]], [0, 0, 1], [0, 0, 1]), x=4
    ),
    alone("soft_steps", nodes.SoftSteps, values=3, absent=Bits(3)),
    alone("line", lambda: nodes.Line(2), x=3, gaps=Bits(2)),
    alone("caution", lambda: nodes.Caution([2, 0], [0, 2]), answers=5, x=3),
    alone("power", lambda: nodes.Power([1])),
    alone("power-undo", lambda: nodes.Power([0, 2], undo=True), x=3),
    alone("readers", lambda: nodes.Readers(2, 3)),
    alone("consensus", lambda: nodes.Consensus(2, [3, 0]), answers=8, doubts=2),
    alone("history", lambda: nodes.History([0], [1, 3], [2], 2, [3]), x=Bits(4)),
    alone(
        "surprise",
        lambda: nodes.Surprise(2, [1]),
        x=Bits(2),
        answers=4,
        doubts=2,
        anchor=1,
        scale=1,
    ),
    alone("scaling", lambda: nodes.Scaling(0, 2, [2], 3), x=5),
    alone("seasons", lambda: nodes.Seasons(3), x=Bits(4)),
    alone("smoothing", nodes.Smoothing, reading=READING, own=RATES),
    alone("adaptive_filter", lambda: nodes.AdaptiveFilter(2), reading=READING),
    alone("filter_path", lambda: nodes.FilterPath(2), memory=2, summary=9, steps=Bits(4)),
    alone("seasons_ahead", lambda: nodes.SeasonsAhead(3), slow=2, fast=2),
    alone("paths", nodes.Paths, reading=READING, past=3, steps=Bits(4), smoothed=6, pretrained=3),
    Example("blend", blend),
    alone("interleave", lambda: nodes.Interleave(2), x=12),
    alone("dense", lambda: nodes.Dense(3, "tanh")),
    alone("mlp", lambda: nodes.MLP(2, [4, 3])),
    alone("threshold", lambda: nodes.Threshold(3)),
    alone("embedding", lambda: nodes.Embedding(2), x=Symbol(4)),
    alone("conv-1d", lambda: nodes.Conv(2, stride=2, activation="tanh"), x=Grid(2, 5)),
    alone("conv-2d", lambda: nodes.Conv(2, 2), x=Grid(1, 2, 3)),
    alone("pool-max", lambda: nodes.Pool(), x=Grid(1, 2, 4)),
    alone("pool-max-1d", lambda: nodes.Pool(3, stride=1), x=Grid(2, 4)),
    alone("pool-mean", lambda: nodes.Pool(2, "mean"), x=Grid(2, 5)),
    alone("reshape", lambda: nodes.Reshape([2, 3]), x=6),
    alone("autoencoder", lambda: nodes.Autoencoder([3, 2]), x=4),
    alone("module", layers),
    alone("graph", small_loop),
    alone("run", saved_run),
    alone("rnn", lambda: nodes.RNN(3)),
    alone("lstm", lambda: nodes.LSTM(3)),
    alone("gru", lambda: nodes.GRU(3)),
    alone("recurrent", lambda: nodes.Recurrent(nn.LSTMCell(2, 3))),
    alone("running_max", lambda: nodes.RunningMax(3)),
    alone("second_order_rnn", lambda: nodes.SecondOrderRNN(3)),
    alone("mtrnn", lambda: nodes.MTRNN([3, 2, 1], [2, 5, 70])),
    alone("hopfield", lambda: nodes.Hopfield(4, PATTERNS), smooth=False, cue=4),
    alone(
        "hopfield-written",
        lambda: nodes.Hopfield(4, PATTERNS[:1], "pseudo_inverse"),
        smooth=False,
        **WRITING,
    ),
    alone("modern_hopfield", lambda: nodes.ModernHopfield(4, PATTERNS, trainable=True), cue=4),
    alone("modern_hopfield-written", lambda: nodes.ModernHopfield(4, updates=2), **WRITING),
    alone("bam", lambda: nodes.BAM(4, 4, PATTERNS, PATTERNS[::-1]), smooth=False, right=4),
    alone("bam-written", lambda: nodes.BAM(4, 4), smooth=False, **PAIRS),
    alone(
        "hidden_bam",
        lambda: nodes.HiddenBAM(4, 4, PATTERNS, PATTERNS, hidden=3, rule="hebb", updates=1),
        smooth=False,
        **PAIRS,
    ),
    alone("stack", lambda: nodes.Stack(width=2, show=2)),
    alone("stack-exact", lambda: nodes.Stack(3, 2, exact=True), smooth=False),
    alone("call_stack", lambda: nodes.CallStack(width=2), x=2, control=3, noise=3),
    alone("queue", lambda: nodes.Queue(width=2, show=2)),
    alone("array", lambda: nodes.Array(width=2, reach=1)),
    alone("array-addressed", lambda: nodes.Array(4, 2), x=2, write_at=Integer(), read_at=1),
    alone("content_array", lambda: nodes.ContentArray(width=2, key_width=2, show=2)),
    alone("tape", lambda: nodes.Tape(width=2, reach=1)),
    alone("jump_tape", lambda: nodes.JumpTape(width=1, reach=1), x=2, counting=Bits(1)),
    alone("turmite", lambda: nodes.Turmite(4, 1, reach=1)),
    alone("turmite-turning", lambda: nodes.Turmite(3, 2, turns=True)),
    alone("rule_turmite", lambda: nodes.RuleTurmite(3, 2, 2), moving=Bits(1)),
    alone("double_pole", nodes.DoublePole, smooth=False, push=1, moving=Bits(1)),
    alone("automaton", lambda: nodes.Automaton(3), x=Symbol(2)),
    alone("automaton-subgraph", lambda: nodes.Automaton(3, nodes.MLP(3, 4, "tanh"))),
    alone("cellular", lambda: nodes.Cellular(2), x=Grid(1, 3, 2)),
    alone("cellular-1d", lambda: nodes.Cellular(2, wrap=False), x=Grid(2, 4)),
    alone("function", square_node, traces=False, n=Integer()),
    alone(
        "arithmetic",
        lambda: nodes.Arithmetic("divide", otherwise=-1),
        traces=False,
        a=Integer(),
        b=Integer(),
    ),
    alone("cast-one-hot", lambda: nodes.Cast("vector"), x=Symbol(4)),
    alone("cast-largest", lambda: nodes.Cast("symbol"), x=4),
    alone("cast-text", lambda: nodes.Cast("text"), traces=False, x=Integer()),
    alone("prefix", lambda: nodes.Prefix(2), traces=False, text=Text()),
    alone("suffix", lambda: nodes.Suffix(2), traces=False, text=Text()),
    alone("stem", lambda: nodes.Stem(), traces=False, text=Text()),
    alone("match", lambda: nodes.Match(r"\d"), traces=False, text=Text()),
    alone("image_filter", lambda: nodes.ImageFilter("edges"), smooth=False, image=Grid(2, 3, 2)),
    alone("lookup", lookup, traces=False, key=Text()),
    alone("move_table", nodes.MoveTable, board=Bits(18)),
    Example("noise", noise),
    Example("choice", choice),
    Example("switch", switch),
    alone("every", lambda: nodes.Every(2, small_loop())),
    alone("on_call", lambda: nodes.OnCall(nodes.Stack(width=2)), x=2, call=Bits(1)),
]

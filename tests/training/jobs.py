"""Small jobs, and ways to run them: alone, on another device, and as a team on loopback."""

import contextlib
import functools
import logging
import os
import socket
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional

import rspn
from benchmarks.kills import die, processes
from rspn.graph import registry
from rspn.nodes import LSTM, Dense, Noise, Stack, Threshold
from rspn.runs.seeding import seeded
from rspn.tabular.masked import training
from rspn.training import compose, train_task, trainer
from rspn.training.config import build_network, build_task
from rspn.training.distributed.shares import Share
from rspn.training.evolution.fitness import Fitness

QUICK = {"steps": 6, "validate_every": 3, "batch_size": 7, "checkpoint_seconds": 0}


def rank():
    return int(os.environ.get("RANK", 0))


def net_with(*nodes, noise=None, engine="eager"):
    """Each process starts from other weights, as in a script without a seed."""
    with seeded(rank()):
        graph = rspn.Graph(x=2)
        extra = [] if noise is None else [graph.add("noise", noise)]
        graph.add("n0", LSTM(3), "x", *extra, rspn.delayed("stack"))
        graph.add("stack", Stack(depth=3, width=2), "n0")
        for number, node in enumerate([*nodes, Dense(1)], 1):
            graph.add(f"n{number}", node, f"n{number - 1}")
        return graph.build(engine=engine).double()


def cases(seed=0):
    with seeded(seed):
        sequences = [torch.randn(1 + n % 4, 2).double() for n in range(22)]
    return [(x, x.cumsum(0)[:, :1]) for x in sequences]


def train(out, net, data=None, **options):
    return rspn.train(net, data or cases(), validation=cases(9)[:5], out=out, **QUICK | options)


def unequal_lengths(out):
    return train(out, net_with(), optimiser="sgd", learning_rate=0.3, harden=[2, 5])


def loss_of_the_whole_batch(out):
    net = net_with()

    def loss(y, target):
        misses = y - target + 0.1 * torch.randn_like(y)
        return misses.std() + misses.max() + net["n1"].linear.weight.square().sum()

    return train(out, net, loss=loss, optimiser="sgd", learning_rate=0.1, clip=None)


def truncated(out):
    return train(out, net_with(), truncate=2, optimiser="sgd", learning_rate=0.3)


def plain_module(out):
    with seeded(rank()):
        net = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.Dropout(), torch.nn.Linear(3, 1))
    return train(out, net.double())


def noise_and_replay(out):
    return train(out, net_with(noise=Noise(2, "normal")), replay_every=2)


def noise_in_kernels(out):
    with mock.patch.dict(os.environ, RSPN_UNCOMPILED="1"):
        return train(out, net_with(noise=Noise(), engine="fused"), steps=1)


class Drop(rspn.Node):
    """Random in a way that can be shared out, or with `own_way`, in one that cannot."""

    def __init__(self, own_way: bool = False, centre: bool = False) -> None:
        super().__init__(output=rspn.Vector(3))
        self.own_way, self.centre = own_way, centre

    def setup(self, x: rspn.Vector) -> None:
        pass

    def step(self, x, state):
        if self.centre:
            return x - x.mean(0), None
        if self.own_way and self.training:
            return x * torch.empty_like(x).exponential_(), None
        return functional.dropout(x, 0.3, self.training), None


def dropout(out):
    return train(out, net_with(Drop()))


def own_randomness(out):
    return train(out, net_with(Drop(own_way=True)))


def mixed_cases(out):
    return train(out, net_with(Drop(centre=True)))


def single_cases(out):
    return train(out, net_with(), batch_size=1)


def cma(out):
    return train(out, net_with(), method="evolution", search="cma", population=5)


def noisy_members(out):
    return train(out, net_with(noise=Noise(always=True)), method="evolution", population=5)


def both_methods(out):
    return train(out, net_with(Threshold(2)), population=5)


def experiment(out, name, *overrides, dtype=torch.float64):
    config = compose([f"experiment={name}", "trainer.steps=3", "engine=eager", *overrides])
    task = build_task(config)
    return train_task(task, config, out, net=build_network(config, task).to(dtype))


def grown_and_pruned(out, **options):
    few = ["grow.recruits=1", "grow.epochs=3", "prune.steps=1", "prune.patience=1"]
    return experiment(out, "two_spirals", "prune=skeleton", *few, **options)


def episodes(out, **options):
    return experiment(out, "t_maze", "task.length=1", "trainer.batch_size=5", **options)


def growth_in_float32(out):
    return grown_and_pruned(out, dtype=torch.float32)


def episodes_in_float32(out):
    return episodes(out, dtype=torch.float32)


def labels_in_float32(out):
    data = [(x.float(), (y[-1, 0] > 0).long()) for x, y in cases()]
    with seeded(rank()):
        graph = rspn.Graph(x=2)
        graph.add("y", Dense(2), graph.add("memory", LSTM(3), "x"))
        net = graph.build(engine="eager")
    options = {"optimiser": "soap", "steps": 12}
    return rspn.train(net, data, out=out, **QUICK | options)


def text(out):
    with mock.patch("rspn.tasks.tidy_text.CASES", 4):
        return experiment(out, "tidy_text", "trainer.batch_size=4")


def language(out):
    short = ["task.train_length=2", "task.test_length=3", "task.curriculum=null"]
    return experiment(out, "parity", *short, "trainer.restarts=1", "trainer.steps=1")


def structure(out):
    with seeded(rank()):
        graph = rspn.Graph(x=2)
        graph.add("y", Dense(1), "x", rspn.delayed("x"))
        return train(out, graph.build(engine="eager").double(), edge_cost=0.5, population=5)


def table(out):
    """The ensemble trains in float64 here, so that rounding cannot hide a difference.

    It runs eagerly, since a kernel draws other masks than another device would.
    """
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(32, 3)), columns=[*"aby"])
    usual = training._network
    with (
        mock.patch.object(training, "_network", lambda *given: usual(*given).double()),
        mock.patch.dict(training._idle, clear=True),
    ):
        return rspn.fit(
            frame, "y", out=out, model="tiny", engine="eager", overrides=["trainer.steps=3"]
        )


def other_data_to_grow_on(out):
    return train(out, net_with(), cases(rank()), grow=True)


def other_data(out):
    return train(out, net_with(), cases(rank()))


def other_targets(out):
    return train(out, net_with(), [(x, y + rank()) for x, y in cases()])


def other_settings(out):
    return train(out, net_with(), learning_rate=0.1 + rank())


def taken_folder(out):
    return train("unequal_lengths", net_with())


def fault_in_one(out):
    return train(out, net_with(), loss=lambda y, target: (y - target).sum() * (1 // (1 - rank())))


def victim(out, doomed=None, resume=False):
    steps = iter(range(99))

    def loss(y, target):
        if torch.is_grad_enabled() and next(steps) == 4 and rank() == doomed:
            die()
        return functional.mse_loss(y, target)

    return train(out, net_with(noise=Noise()), loss=loss, resume=resume)


def outcome(job, **arguments):
    """The weights and metrics, or else the error, and how many samples and members were run."""
    sizes, pool, losses = {"samples": 0, "members": 0}, Share.pool, Fitness.losses

    def counted_pool(share, weights, loss):
        sizes["samples"] += share.batch.cases
        return pool(share, weights, loss)

    def counted_losses(fitness, members, batch):
        sizes["members"] += len(next(iter(members.values())))
        return losses(fitness, members, batch)

    blank = dict.fromkeys(["draw", "draw_run", "draw_memories"], lambda *_: bytes(24))
    with (
        mock.patch.multiple(trainer, **blank),
        mock.patch("rspn.tabular.fitting._illustrate"),
        mock.patch.object(Share, "pool", counted_pool),
        mock.patch.object(Fitness, "losses", counted_losses),
    ):
        rspn.register("drop")(Drop)
        try:
            done = job(job.__name__, **arguments)
            into = None if isinstance(done.net, rspn.Network) else done.net
            saved = done.path.exists() and rspn.load(done.path, into=into).metrics
        except Exception as error:
            return {"error": error}
        finally:
            del registry._registered["node", "drop"]  # other tests list every node
    weights = {name: value.numpy() for name, value in done.net.state_dict().items()}
    return {"weights": weights, "metrics": done.metrics, "saved": saved, **sizes}


@functools.cache
def alone(job):
    """Its outcome in one process on the CPU."""
    return outcome(job)


def assert_same(ours, theirs, tolerance=1e-9):
    assert "error" not in ours | theirs, (ours | theirs)["error"]
    assert ours["metrics"] == pytest.approx(theirs["metrics"], abs=tolerance, rel=tolerance)
    for name, weight in ours["weights"].items():
        np.testing.assert_allclose(theirs["weights"][name], weight, rtol=0, atol=tolerance)


def on_far_device(folder, jobs, without_float64):
    """Each job's outcome, with a count of the operations that ran on that device."""
    from tests.training import far_device

    os.chdir(folder)
    torch.set_num_threads(1)
    device, outcomes = far_device.set_up(), {}
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(2) + torch.ones(2, device=device)
    with mock.patch.object(trainer, "choose_device", lambda *_: device):
        for job in [*jobs, *without_float64]:
            far_device.Far.operations, far_device.Far.has_float64 = 0, job in jobs
            outcomes[job] = outcome(job) | {"operations": far_device.Far.operations}
    return outcomes


def as_team(folder, jobs, size=2, **arguments):
    """Each process's outcomes by job, or None if it died. Each has a folder, as if a machine."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    context, started = processes(), []
    for number in range(size):
        Path(folder, str(number)).mkdir(exist_ok=True)
        place = {"RANK": number, "WORLD_SIZE": size, "MASTER_PORT": port} | loopback()
        news, sender = context.Pipe(duplex=False)
        given = (Path(folder, str(number)), place, jobs, arguments, sender)
        started.append((process := context.Process(target=_work, args=given, daemon=True), news))
        process.start()
        sender.close()
    results = []
    for process, news in started:
        results.append(None)
        assert news.poll(300), "a process hangs"
        with contextlib.suppress(EOFError):
            results[-1] = news.recv()
        process.join()
    return results


def loopback():
    (interface,) = {"lo", "lo0"} & {name for _, name in socket.if_nameindex()}
    return {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": interface}


def _work(folder, place, jobs, arguments, sender):
    os.chdir(folder)
    os.environ.update({name: str(value) for name, value in place.items()})
    torch.set_num_threads(1)
    logging.disable()
    sender.send({job.__name__: outcome(job, **arguments) for job in jobs})

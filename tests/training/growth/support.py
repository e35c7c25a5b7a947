import itertools

import torch

import rspn
from rspn.nodes import Dense
from rspn.runs.folder import unused_folder
from rspn.training import compose, train_task
from rspn.training.config import build_task


def experiment(name, *overrides, out=None):
    config = compose([f"experiment={name}", *overrides])
    return train_task(build_task(config), config, out or unused_folder())


def truth_table(bits):
    return torch.tensor(list(itertools.product((0.0, 1.0), repeat=bits)))


def linear(inputs, size=1):
    graph = rspn.Graph(x=inputs)
    graph.add("y", Dense(size), "x")
    return graph.build()


def assert_ordinary(run, x):
    """The run reopens, and its traced Program gives the trained network's answer."""
    reopened = rspn.load(run.path, "fused").net
    with torch.no_grad():
        torch.testing.assert_close(reopened(x)[0], run.net(x)[0], rtol=1e-3, atol=1e-3)
    assert reopened.engine_used == "fused"

import json
import math

import numpy as np
import pytest
import torch

import rspn
from rspn.training import compose, train_task
from rspn.training.config import build_network, build_task

START = [0, math.radians(4), 0, 0, 0, 0]


def rates(motion, force):
    """Solves the Lagrangian's three equations for two uniform rods on a cart."""
    mass, half = np.array([0.1, 0.01]), np.array([0.5, 0.05])
    angle, speed, spin = motion[1:3], motion[3], motion[4:]
    inertia = np.diag([1 + mass.sum(), *(4 / 3 * mass * half**2)])
    inertia[0, 1:] = inertia[1:, 0] = mass * half * np.cos(angle)
    lean = mass * half * np.sin(angle)
    forces = [force - 0.0005 * np.sign(speed) + lean @ spin**2, *(9.8 * lean - 2e-6 * spin)]
    return np.concatenate([motion[3:], np.linalg.solve(inertia, forces)])


def episode(net, steps):
    """The wobble after each step that ends upright, in NumPy and float64."""
    memory, push = (weight.detach().double().numpy() for weight in net.parameters())
    motion, h, wobbles = np.array(START), np.zeros(3), []
    limits = np.array([2.4, math.radians(36), math.radians(36)])
    for _ in range(steps):
        h = np.tanh(memory @ np.concatenate([motion[:3] / limits, h]))
        force = 10 * np.tanh(push @ h)[0]
        for _ in range(2):
            a = rates(motion, force)
            b = rates(motion + 0.005 * a, force)
            c = rates(motion + 0.005 * b, force)
            motion = motion + (a + 2 * b + 2 * c + rates(motion + 0.01 * c, force)) / 600
        if (abs(motion[:3]) > limits).any():
            break
        wobbles.append(abs(motion[[0, 1, 3, 4]]).sum())
    return wobbles


def test_the_cart_follows_its_lagrangian_until_it_falls():
    config = compose(["experiment=double_pole", "engine=eager"])
    net = build_network(config, build_task(config)).double()
    expected = episode(net, 40)
    outputs, _ = net((torch.arange(41) > 0)[None, :, None])
    assert 5 < outputs["cart.upright"][0, 1:].sum() == len(expected) < 40
    wobbles = outputs["cart.wobble"][0, 1 : 1 + len(expected), 0]
    assert wobbles.tolist() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("steps", "fitness"), [(99, 0.0099), (100, 0.01 + 0.675 / 5050), (1000, 0.1 + 0.675 / 95050)]
)
def test_the_damping_fitness(steps, fitness):
    time = torch.arange(1001.0)[None, :, None]
    outputs = {"cart.upright": (time <= steps).float(), "cart.wobble": time}
    loss = build_task(compose(["experiment=double_pole"])).loss(outputs, None)
    assert -loss.item() == pytest.approx(fitness)


@pytest.mark.slow
def test_the_experiment_finds_a_net_that_balances_in_another_simulator(tmp_path):
    config = compose(["experiment=double_pole", "seed=100"])
    run = train_task(build_task(config), config, tmp_path / "run")
    metrics = json.loads((run.path / "metrics.json").read_text())
    assert metrics["solved"] is True
    assert metrics["test/starts_held"] >= 200
    assert metrics["evaluations"] == 12 * metrics["train/steps"]
    assert len(episode(rspn.load(run.path).net, 1000)) == 1000

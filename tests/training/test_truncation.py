import copy
from pathlib import Path

import pytest
import torch
from torch.nn.functional import mse_loss

import rspn
from tests.runs.nets import same_weights, stack_net

SGD = {"optimiser": "sgd", "learning_rate": 0.1, "clip": None, "truncate": 3, "validation": 0}


class Stateful(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = torch.nn.LSTM(3, 2, batch_first=True)

    def forward(self, x, state=None):
        return self.lstm(x, state)


def last_weights(net, data, **settings):
    seen = []
    rspn.train(
        net, data, callback=lambda _: seen.append(copy.deepcopy(net.state_dict())), **settings
    )
    return seen[-1]


@pytest.mark.parametrize("per_step", [True, False])
def test_each_piece_with_a_target_is_one_update(per_step):
    net = stack_net(exact=True).double()
    twin, x, lengths = copy.deepcopy(net), torch.randn(3, 8, 3).double(), torch.tensor([8, 4, 6])
    y = torch.randn(3, 8, 2).double()
    counts = (
        torch.arange(8) < lengths[:, None] if per_step else torch.arange(8) == lengths[:, None] - 1
    )
    sgd, updates = torch.optim.SGD(twin.parameters(), 0.1), 0
    for start in (0, 3, 6) * 2:
        state = None if start == 0 else state  # noqa: F821
        span = slice(start, start + 3)
        outputs, state = twin(x[:, span], state=state)
        state = {name: part.detach() for name, part in state.items()}
        if counts[:, span].any():
            sgd.zero_grad()
            mse_loss(outputs["y"][counts[:, span]], y[:, span][counts[:, span]]).backward()
            sgd.step()
            updates += 1
    assert updates == (6 if per_step else 4)
    ours = last_weights(net, (x, y if per_step else y[counts], lengths), steps=updates, **SGD)
    torch.testing.assert_close(ours, twin.state_dict(), rtol=0, atol=1e-12)


def test_a_plain_module_is_handed_its_state():
    net, x, y = Stateful().double(), torch.randn(2, 6, 3).double(), torch.randn(2, 6, 2).double()
    twin, state = copy.deepcopy(net), None
    sgd = torch.optim.SGD(twin.parameters(), 0.1)
    for piece, target in zip(x.split(3, 1), y.split(3, 1), strict=True):
        output, state = twin(piece, state and tuple(part.detach() for part in state))
        sgd.zero_grad()
        mse_loss(output, target).backward()
        sgd.step()
    torch.testing.assert_close(last_weights(net, (x, y), steps=2, **SGD), twin.state_dict())


class Lengthening(rspn.Task):
    """Draws from the global generator, and has a curriculum."""

    length = 7

    def pace(self, step):
        self.length = 7 + step

    def sample(self, size):
        x = torch.randn(size, self.length, 3)
        return rspn.Batch({"x": x}, x[..., :2].cumsum(1))

    def validation(self):
        x = torch.randn(4, 5, 3)
        return [rspn.Batch({"x": x}, x[..., :2].cumsum(1))]

    def loss(self, outputs, batch):
        output = next(iter(outputs.values()))
        return mse_loss(output[0] if isinstance(output, tuple) else output, batch.target)


@pytest.mark.parametrize("make", [stack_net, Stateful])
@pytest.mark.parametrize("stop_at", [2, 4])
def test_a_run_resumes_in_the_middle_of_a_batch(make, stop_at):
    net, settings = make(), {"truncate": 3, "steps": 8, "validate_every": 2, "batch_size": 4}
    broken = copy.deepcopy(net)
    rspn.train(net, Lengthening(), **settings)
    rspn.train(broken, Lengthening(), out="run", callback=lambda v: v.step == stop_at, **settings)
    run = rspn.train(broken, Lengthening(), out="run", resume=True, **settings)
    assert run.metrics["train/best_step"] > stop_at
    assert same_weights(broken, net)


def test_a_target_that_cannot_be_cut_is_refused():
    task = Lengthening()
    task.sample = lambda size: rspn.Batch({"x": torch.ones(size, 5, 3)}, torch.ones(size, 1, 2))
    with pytest.raises(rspn.InputError, match="piece"):
        rspn.train(stack_net(), task, truncate=2)


class Remembering(torch.nn.Linear):
    """Its state is its last input."""

    def forward(self, x, state=None):
        return super().forward(x + (0 if state is None else state)), x[:, -1:]


def test_no_input_can_be_read_from_a_run_that_ended_in_the_middle_of_a_batch():
    x, net = torch.randn(2, 9, 3), Remembering(3, 3)
    settings = {"truncate": 3, "validate_every": 1, "validation": 0, "out": "run"}
    rspn.train(net, (x, x), steps=2, **settings)
    saved = b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
    assert b"carried/" in saved
    assert not any(step.numpy().tobytes() in saved for step in x.flatten(0, 1))
    run = rspn.train(net, (x + 1, x), steps=3, resume=True, **settings)  # not the key
    assert run.metrics["train/steps"] == 3

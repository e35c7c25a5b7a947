"""Whole updates in the driver, against the eager trainer."""

import copy
import logging

import pytest
import torch
from torch.nn import functional
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader, TensorDataset

import rspn
from rspn import Graph, Symbol
from rspn.nodes import GRU, MLP, Dense, Embedding, Noise, Wrapped
from rspn.nodes.tabular import Ensemble
from rspn.training.monitoring.monitor import Monitor
from tests.training.fused.support import Smoother, chain, recurrent, sequences


def weights_at_each_validation(net, data, **settings):
    seen, then = [], settings.pop("callback", lambda validation: None)

    def callback(validation):
        seen.append(torch.cat([w.detach().flatten() for w in net.parameters()]))
        then(validation)

    usual = {"steps": 100, "batch_size": 8, "learning_rate": 0.01, "method": "bptt"}
    run = rspn.train(net, data, callback=callback, **usual | settings)
    return torch.stack(seen), run.metrics


def assert_as_eager(net, data, **settings):
    twin = copy.deepcopy(net)
    twin.engine = "eager"
    found, metrics = weights_at_each_validation(net, data, **settings)
    expected, their_metrics = weights_at_each_validation(twin, data, **settings)
    assert (found[-1] - found[0]).abs().max() > 1e-3
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-9)
    assert metrics == pytest.approx(their_metrics, abs=1e-9, nan_ok=True)
    return metrics


def test_a_round_is_one_call_that_clips_decays_and_follows_the_schedule(plays):
    settings = {"clip": 0.2, "weight_decay": 0.1, "final_rate": 0.1, "warmup": 7}
    assert_as_eager(recurrent(), sequences(), **settings)
    assert plays == [1, 49, 50]  # the first update's loss is checked


def correlation(prediction, target):
    a, b = prediction - prediction.mean(0), target - target.mean(0)
    return 1 - ((a * b).sum(0) / (a.norm(dim=0) * b.norm(dim=0))).mean()


def weighted_pinball(prediction, target):
    miss, weight = target - prediction, target.abs()
    return (weight * torch.maximum(0.9 * miss, -0.1 * miss)).sum() / weight.sum()


MIXTURE = torch.tensor([[1.0, 0.5, 0.0], [0.2, 1.0, 2.0]], dtype=torch.float64)
LOSSES = {
    "huber": functional.huber_loss,
    "weighted pinball": weighted_pinball,
    "correlation": correlation,
    "soft maximum": lambda p, t: (p - t).square().sum(1).logsumexp(0),
    "spread": lambda p, t: ((p - t) @ MIXTURE).std() + (p - t).abs().sum() / len(p),
}


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_an_own_loss_on_unequal_lengths(plays, loss):
    x, y = sequences()
    lengths = torch.randint(1, 6, (len(x),))
    x[torch.arange(5) >= lengths[:, None]] = torch.nan
    assert_as_eager(recurrent(), (x, y, lengths), loss=loss, steps=20)
    assert sum(plays) == 20 > len(plays)


def test_a_loss_that_reads_the_networks_weights(plays):
    def penalised(net):
        head, bias = net["n1"].linear.weight, net["n0"].from_h.bias

        def loss(prediction, target):
            error = (prediction - target).square().mean() * (1 + bias.detach().square().sum())
            return error * head.mean().exp() + 0.1 * sum(w.abs().sum() for w in net.parameters())

        return loss

    net, data = recurrent(), sequences()
    twin = copy.deepcopy(net)
    twin.engine = "eager"
    found, expected = (
        weights_at_each_validation(each, data, loss=penalised(each), steps=20, validate_every=10)[0]
        for each in (net, twin)
    )
    assert sum(plays) == 20 and plays[-1] == 10
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-9)


UNTRACEABLE = {
    "worst row": lambda p, t: (p - t).abs().amax(),
    "branch on a value": lambda p, t: (p - t).square().mean() * (1 if t.max() > 1.5 else 3),
    "neighbours": lambda p, t: (p.diff(dim=0) - t.diff(dim=0)).square().mean(),
    "by index": lambda p, t: ((p - t).square().sum(1) * torch.arange(len(p))).mean(),
    "root of the count": lambda p, t: (p - t).abs().sum() / len(p) ** 0.5,
    "first twenty": lambda p, t: (p - t)[:20].square().sum(),
    "branch": lambda p, t: (p - t).abs().mean() if len(p) > 10 else (p - t).square().mean(),
}


@pytest.mark.parametrize("loss", UNTRACEABLE.values(), ids=UNTRACEABLE)
def test_a_loss_that_does_not_treat_rows_alike_is_still_obeyed(loss):
    assert_as_eager(recurrent(), sequences(), loss=loss, steps=5)


def test_labels_for_ragged_sequences_of_symbols_with_tied_weights(plays):
    net = chain(Embedding(3), GRU(3), Dense(4), x=Symbol(4))
    net["n2"].linear.weight = next(net["n0"].parameters())
    x, lengths = torch.randint(4, (60, 6)), torch.randint(1, 7, (60,))
    labels = x[:, 0].where(torch.arange(60) % 5 > 0, -100)
    assert_as_eager(net, (x, labels, lengths), steps=30)
    assert plays == [1, 29]


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_labels_with_class_weights_and_one_class_ignored(plays, reduction):
    weight = torch.tensor([1.0, 3.0, 0.5], dtype=torch.float64)

    def loss(scores, labels):
        found = functional.cross_entropy(
            scores, labels, weight, ignore_index=1, reduction=reduction
        )
        return found.square().mean()

    data = sequences()[0], torch.randint(3, (70, 5))
    assert_as_eager(chain(Dense(3)), data, loss=loss, steps=10)
    assert sum(plays) == 10 > len(plays)


def test_a_graph_without_state_and_an_ensemble(plays):
    graph = Graph(x=2)
    graph.add("features", MLP(3, 4), "x")
    graph.add("members", Ensemble(2, [3], 1), x="features")
    x = torch.randn(70, 2, dtype=torch.float64)
    net = graph.build(["members.answers"]).double()
    assert_as_eager(net, (x, x.sin()), optimiser="sgd", steps=30)
    assert plays == [1, 29]


def test_a_learned_first_state_and_a_frozen_weight(plays):
    net = chain(Smoother(), Dense(2))
    net["n1"].linear.bias.requires_grad_(False)
    assert_as_eager(net, sequences(), weight_decay=0.1, steps=30)
    assert plays == [1, 29]


def test_a_derived_weight_is_traced_once_however_it_changes(plays):
    net, twin = recurrent(), recurrent()
    twin.load_state_dict(net.state_dict())
    twin.engine, data = "eager", sequences()
    for each in (net, twin):
        torch.nn.utils.parametrizations.weight_norm(each["n0"].from_h)
    found, expected = (
        weights_at_each_validation(each, data, steps=15, validate_every=5)[0]
        for each in (net, twin)
    )
    assert plays == [1, 4, 5, 5]
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-9)


def test_a_loader_or_another_optimiser_takes_one_call_for_each_update(plays):
    loader = DataLoader(TensorDataset(*sequences()), 8, shuffle=True)
    assert_as_eager(recurrent(), loader, steps=10)
    assert_as_eager(recurrent(), sequences(), optimiser="soap", steps=9)
    assert plays == [1] * 19


def test_steps_that_are_not_finite_are_skipped_and_then_undone(plays, caplog):
    x, y = sequences()
    y[::9] = -5
    with caplog.at_level(logging.WARNING):
        metrics = assert_as_eager(
            recurrent(),
            (x, y),
            validation=sequences(10),
            loss=lambda p, t: ((p - t).square() * (t + 4.5).sqrt()).mean(),
            steps=30,
        )
    assert 0 < metrics["train/skipped_steps"] == 30 - sum(plays) < 30
    assert "Going back" in caplog.text


def test_a_python_task_takes_plain_calls_and_a_compiled_rule(plays):
    class Sums(rspn.Task):
        def sample(self, size):
            x, y = sequences(size, 2)
            return rspn.Batch({"x": x}, y)

        def loss(self, outputs, batch):
            return functional.mse_loss(outputs["n1"], batch.target)

    assert_as_eager(recurrent(), Sums(), steps=60, clip=0.1)
    assert plays == [1] * 10


@pytest.mark.parametrize("change", ["freeze", "attribute", "start", "data", "loss", "hook"])
def test_what_a_callback_changes_is_obeyed(change):
    x, y = sequences()
    first, scale = y.clone(), [1.0]

    def callback(validation):
        net, is_later = validation.net, validation.step > 0
        if change == "freeze":
            net["n1"].linear.weight.requires_grad_(validation.step != 5)
        if change == "attribute":
            net["n1"].activation = "tanh" if is_later else "linear"
        if change == "start":
            net["n0"].gain = 1 + validation.step
        if change == "data":
            y.copy_(first * (1 + validation.step))
        if change == "loss":
            scale[0] = 1.0 + validation.step
        if change == "hook" and is_later:
            net["n1"].linear.bias.register_hook(torch.neg)

    def loss(prediction, target):  # only its gradient shows the scale
        squares = (prediction - target).square().mean()
        return squares.detach() + scale[0] * (squares - squares.detach())

    settings = {"steps": 15, "validate_every": 5, "clip": None}
    assert_as_eager(chain(Smoother(), Dense(2)), (x, y), loss=loss, callback=callback, **settings)


def assert_both_train_alike(job):
    """`job()` gives data and settings afresh, so they may keep state."""
    net = recurrent()
    twin = copy.deepcopy(net)
    twin.engine, seen = "eager", []
    for each in (net, twin):
        data, settings = job()
        seen.append(weights_at_each_validation(each, data, steps=24, validate_every=8, **settings))
    torch.testing.assert_close(seen[0][0], seen[1][0], rtol=0, atol=1e-9)


@pytest.mark.parametrize("form", ["arrays", "list"])
def test_data_that_counts_no_writes_may_be_changed_by_a_callback(form):
    x, first = sequences()

    def job():
        y = first.clone()
        data = (x.numpy(), y.numpy()) if form == "arrays" else list(zip(x, y, strict=True))
        return data, {"callback": lambda _: y.neg_()}

    assert_both_train_alike(job)


def test_a_list_of_cases_without_a_callback_runs_whole(plays):
    cases = [(x[: 1 + n % 5], y[0]) for n, (x, y) in enumerate(zip(*sequences(), strict=True))]
    rspn.train(recurrent(), cases, steps=10, batch_size=8)
    assert plays == [1, 9]


@pytest.mark.parametrize("changer", ["scheduler", "dataset"])
def test_a_value_that_changes_between_validations_is_obeyed(changer):
    x, y = sequences()

    def job():
        scale = [0.0]

        def note(number):
            scale[0] = number / 50
            return 1.0

        class Noting(TensorDataset):
            def __getitem__(self, index):
                note(index)
                return super().__getitem__(index)

        settings = {"loss": lambda p, t: functional.mse_loss(p, t) + scale[0] * p.mean()}
        if changer == "dataset":
            return Noting(x, y), settings
        return (x, y), settings | {"scheduler": lambda optimiser: LambdaLR(optimiser, note)}

    assert_both_train_alike(job)


def test_a_loss_that_only_a_later_batch_is_large_enough_to_show():
    lengths = torch.ones(70, dtype=torch.long)
    lengths[5] = 5
    data, few = (*sequences(), lengths), lambda p, t: (p - t)[:9].square().sum()
    assert_as_eager(recurrent(), data, loss=few, validation=0, steps=9)


def test_a_batch_without_labels_does_not_reach_an_own_loss(plays):
    x, labels = sequences()[0], torch.full((70,), -100)
    labels[:5] = 1

    def loss(scores, labels):
        return functional.cross_entropy(scores, labels, reduction="sum") + scores.square().mean()

    assert_as_eager(recurrent(), (x, labels), loss=loss, validation=0, steps=18)
    assert 0 < sum(plays) < 18


def test_a_binary_label_out_of_range_stops_the_update(plays):
    x, labels = sequences()[0], torch.randint(2, (70, 5, 2)).double()
    settings = {"validation": (x[:9], labels[:9].clone()), "steps": 9}
    settings["loss"] = lambda p, t: functional.binary_cross_entropy(p.sigmoid(), t)
    assert_as_eager(recurrent(), (x, labels), **settings)
    assert sum(plays) == 9
    labels[33] = 2
    with pytest.raises(RuntimeError, match="between 0 and 1") as caught:
        rspn.train(recurrent(), (x, labels), batch_size=8, **settings)
    assert "_train_round" in [frame.name for frame in caught.traceback]


def test_a_stray_label_is_named():
    x, labels = sequences()[0], torch.zeros(70, dtype=torch.long)
    labels[33] = 2
    settings = {"validation": (x[:9], labels[:9]), "batch_size": 8, "seed": 1}
    with pytest.raises(rspn.InputError, match="should be 0 to 1, got 2"):
        rspn.train(recurrent(), (x, labels), **settings)
    with pytest.raises(IndexError, match="Target 2") as caught:
        rspn.train(recurrent(), (x, labels), loss=functional.cross_entropy, **settings)
    assert "_train_round" in [frame.name for frame in caught.traceback]


def dropping():
    return chain(GRU(3), Wrapped(torch.nn.Dropout(0.5)), Dense(2))


def test_dropout_draws_what_a_call_for_each_update_would(plays):
    net, data = dropping(), sequences()
    net.engine = "fused"
    twin = copy.deepcopy(net)
    twin.register_forward_hook(lambda *_: None)  # which keeps it out of the driver
    found, expected = (weights_at_each_validation(n, data, steps=20)[0] for n in (net, twin))
    assert plays == [1, 19]
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-9)


def test_a_run_that_ctrl_c_ended_resumes_to_the_same_bits(monkeypatch, plays):
    graph = Graph(x=2)
    graph.add("noise", Noise(2))
    graph.add("y", GRU(2), "x", "noise")
    net, data = graph.build(["y"]), sequences()
    whole, stopped = copy.deepcopy(net), copy.deepcopy(net)
    settings = {"steps": 60, "validate_every": 20, "batch_size": 8, "checkpoint_seconds": 0}
    monkeypatch.setattr("rspn.engine.updates.calls.MOST_IN_A_CALL", 8)
    rspn.train(whole, data, **settings)
    assert max(plays) == 8 and sum(plays) == 60

    def interrupt(monitor, step):
        if step == 28:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Monitor, "advance", interrupt)
        rspn.train(stopped, data, out="run", **settings)
    rspn.train(net, data, out="run", resume=True, **settings)
    assert sum(plays) == 60 + 28 + 40
    torch.testing.assert_close(net.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_two_threads_give_the_same_bits_every_time(monkeypatch):
    monkeypatch.setattr("rspn.engine.updates.calls.WORK_FOR_A_SHARE", 1)
    net, data = recurrent(), sequences()
    twins = [copy.deepcopy(net) for _ in range(2)]
    torch.set_num_threads(2)
    try:
        assert_as_eager(net, data, batch_size=20, steps=30)
        first, second = (weights_at_each_validation(n, data, batch_size=20)[0] for n in twins)
    finally:
        torch.set_num_threads(1)
    assert torch.equal(first, second)

import io

import pytest
import torch
from matplotlib.image import imread

import rspn
from rspn.nodes import Dense, Memory, Stack
from rspn.training.monitoring.memory_picture import panels_of
from tests.nodes.catalogue import CATALOGUE, inputs_for


def stack_net():
    graph = rspn.Graph(x=1)
    graph.add("stack", Stack(width=2, exact=True), "x")
    graph.add("y", Dense(1), "stack")
    return graph.build()


def test_it_shows_each_item_of_a_stack_at_each_step():
    net = stack_net()
    with torch.no_grad():
        for weight in net["stack"].parameters():
            weight.zero_()
        net["stack"].action.weight[:2, 0] = torch.tensor([1.0, -1.0])  # push above 0, pop below
        net["stack"].value.weight[1, 0] = 1
    x = torch.tensor([0.5, 1.0, -1.0, -1.0, 9.0]).view(1, 5, 1)
    panels = dict(panels_of(net, rspn.Batch({"x": x}, None, lengths=torch.tensor([4]))))
    expected = torch.tensor([[0.5, 1.0, 0.5, 0.0], [0.0, 0.5, 0.0, 0.0]]).tanh()
    assert list(panels) == ["x", "stack\nStack", "y"]
    assert panels["stack\nStack"].T.numpy() == pytest.approx(expected.numpy())


def test_every_kind_of_memory_has_a_panel_and_other_nodes_no_picture():
    for example in CATALOGUE:
        net = example.build()
        memories = [name for name in net.wiring.feeds if isinstance(net[name], Memory)]
        panels = dict(panels_of(net, rspn.Batch(inputs_for(net), None)))
        assert [label.split()[0] for label in panels if "\n" in label] == memories, example.name


def test_tensorboard_shows_it(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    x = torch.randn(8, 5, 1)
    rspn.train(stack_net(), (x, x), out=tmp_path / "run", steps=1)
    (events,) = tmp_path.rglob("events.*")
    (image,) = EventAccumulator(str(events)).Reload().Images("memories")
    assert imread(io.BytesIO(image.encoded_image_string)).std() > 0

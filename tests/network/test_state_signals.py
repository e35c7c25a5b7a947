import pytest
import torch

import rspn
from rspn import Graph, delayed
from rspn.nodes import LSTM, Dense, Stack
from tests.cells.programs import close_to, columns_of


def machine(depth=3):
    graph = Graph(x=2)
    graph.add("y", Dense(1), "lstm.c", delayed("lstm.c"))
    graph.add("lstm", LSTM(3), "x")
    graph.add("stack", Stack(depth=depth, width=2), "lstm")
    return graph


@pytest.mark.parametrize("engine", ["eager", "fused"])
def test_a_state_is_an_output_at_every_step(engine, uncompiled):
    net, x = machine().build(["y", "lstm.c", "stack.state"], engine), torch.randn(2, 5, 2)
    outputs = net(x)[0]
    for steps in range(1, 6):
        state = net(x[:, :steps])[1]
        torch.testing.assert_close(outputs["lstm.c"][:, steps - 1], state["lstm.c"])
        torch.testing.assert_close(outputs["stack.state"][:, steps - 1], state["stack"])
    read = torch.cat([outputs["lstm.c"][:, 4], outputs["lstm.c"][:, 3]], 1)
    torch.testing.assert_close(outputs["y"][:, 4], net["y"].step(read, None)[0])


def test_it_is_saved_and_exported(tmp_path):
    net, x = machine().build(["lstm.c"]), torch.randn(1, 4, 2)
    book = rspn.export(rspn.save(net, tmp_path / "run").path, tmp_path / "c.xlsx", data={"x": x[0]})
    first = columns_of(book)["predicted_lstm.c_1"]
    assert list(first[:4]) == close_to(net(x)[0]["lstm.c"][0, :, 0].tolist(), 1e-5)


def test_the_default_output_is_no_state_and_a_growing_one_is_refused():
    assert machine().build().wiring.outputs == ("stack",)
    with pytest.raises(rspn.WiringError, match="fix the node's size"):
        machine(depth=None).build("stack.state")(torch.randn(1, 40, 2))

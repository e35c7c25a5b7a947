"""An exported step, run by ONNX Runtime over many steps, against the network itself."""

import getpass
import json
import socket
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import rspn
from rspn.cli import main
from rspn.engine.program import ELEMENTWISE
from rspn.nodes import GRU, Embedding, Stack
from rspn.tables import Schema
from rspn.tables.schema import encode
from tests.engine.support import Through, graphs
from tests.engine.test_operations import STEPS as USERS_STEPS
from tests.nodes.catalogue import CATALOGUE, inputs_for

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

RELEASED = Path(__file__).parent / "runs" / "format1"


def opened(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options)


def stepped(session, inputs):
    """[batch, time, ...] outputs, from inputs of that shape."""
    batch, steps = next(iter(inputs.values())).shape[:2]
    first = json.loads(session.get_modelmeta().custom_metadata_map["first_state"])
    types = {"tensor(float)": np.float32, "tensor(double)": float, "tensor(int64)": np.int64}
    state = {
        part.name: np.full([batch, *part.shape[1:]], first[part.name], types[part.type])
        for part in session.get_inputs()
        if part.name in first
    }
    names, history = [part.name for part in session.get_outputs()], []
    for step in range(steps):
        now = {name: np.asarray(values)[:, step] for name, values in inputs.items()}
        history.append(dict(zip(names, session.run(None, now | state), strict=True)))
        state = {name: history[-1][name.replace("state:", "next:")] for name in state}
    return {name: np.stack([found[name] for found in history], 1) for name in names}


@torch.no_grad()
def assert_agrees(net, path, steps, tolerance):
    rspn.export(net, path, rows=steps, overwrite=True)
    onnx.checker.check_model(path, full_check=True)
    session = opened(path)
    for batch, length in (3, steps), (1, 2):
        inputs = inputs_for(net, batch, length)
        found = stepped(session, inputs)
        for name, expected in net(**inputs)[0].items():
            torch.testing.assert_close(
                torch.tensor(found[name]),
                expected,
                rtol=tolerance,
                atol=tolerance,
                msg=lambda text, name=name: f"{name}: {text}",
            )


def alone(node, signal=2):
    graph = rspn.Graph(x=signal)
    graph.add("y", node, "x")
    return graph.build(engine="eager").eval()


@pytest.mark.parametrize("example", [x for x in CATALOGUE if x.traces], ids=lambda x: x.name)
@pytest.mark.slow
def test_every_node(example, tmp_path):
    assert_agrees(example.build(), tmp_path / "net.onnx", 20, 1e-6)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.float64, 1e-6)])
def test_every_primitive_and_users_own_steps(dtype, tolerance, tmp_path):
    from rspn.onnx import primitives

    assert set(primitives.ELEMENTWISE) == set(ELEMENTWISE)
    graph = rspn.Graph(x=3)
    for name, step in USERS_STEPS.items():
        if dtype == torch.float64 or "sparse" not in name:  # its matrices are float64
            graph.add(f"step_{name.replace(' ', '_')}", Through(step), "x")
    net = graph.build(list(graph.feeds), "eager").to(dtype).eval()
    assert_agrees(net, tmp_path / "net.onnx", 2, tolerance)


def test_small_numbers_keep_their_digits(tmp_path):
    class Small(rspn.Node):
        def setup(self, x: rspn.Vector):
            self.output = rspn.Vector(4 * x.size)

        def step(self, x, state):
            return torch.cat([x.expm1(), x.abs().log1p(), x.sigmoid(), x.erfc()], 1), None

    net, x = alone(Small(), 4), torch.tensor([[[1e-9, -3e-5, -40.0, 7.0]]])
    found = stepped(opened(rspn.export(net, tmp_path / "net.onnx")), {"x": x})["y"]
    np.testing.assert_allclose(found, net(x)[0]["y"], rtol=1e-5)


@settings(max_examples=10)
@given(data=st.data())
def test_random_graphs(data, tmp_path_factory):
    graph, outputs = data.draw(graphs())
    net = graph.build(outputs, "eager").double().eval()
    assert_agrees(net, tmp_path_factory.mktemp("random") / "net.onnx", 8, 1e-6)


def test_a_long_sequence_in_float32(tmp_path):
    assert_agrees(alone(GRU(16)), tmp_path / "net.onnx", 300, 1e-5)


def test_a_full_memory_and_a_symbol_out_of_range_are_errors(tmp_path):
    session = opened(rspn.export(alone(Stack(width=2)), tmp_path / "stack.onnx", rows=5))
    with pytest.raises(Exception, match="The memory holds 5 steps"):
        stepped(session, {"x": torch.ones(2, 6, 2)})
    session = opened(rspn.export(alone(Embedding(2), rspn.Symbol(4)), tmp_path / "symbol.onnx"))
    with pytest.raises(Exception, match="An index is out of range"):
        stepped(session, {"x": torch.tensor([[1], [4]])})


@pytest.mark.slow
def test_a_fitted_table_model_answers_from_the_encodings_in_its_file(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"size": random.normal(size=80), "shop": random.choice(["a", "b"], 80)})
    frame["price"] = 2 * frame["size"] + 5 * (frame["shop"] == "b") + random.normal(size=80) / 9
    frame.loc[0, "size"] = np.nan
    run = rspn.fit(
        frame, "price", out=tmp_path / "run", model="tiny", overrides=["trainer.steps=20"]
    )
    session = opened(rspn.export(run, tmp_path / "net.onnx"))
    schema = Schema.from_json(json.loads(session.get_modelmeta().custom_metadata_map["encodings"]))
    x = encode(schema.inputs, schema.read(frame), np.float32)
    found = pd.DataFrame(schema.decode(session.run(["y"], {"x": x})[0]))
    np.testing.assert_allclose(found, run.predict(frame)[found.columns], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["forecast", "awkward_classes", "awkward_sequences", "stack"])
def test_saved_runs_of_each_job(name, tmp_path):
    assert_agrees(rspn.load(RELEASED / name, "eager").net, tmp_path / "net.onnx", 12, 1e-3)


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def test_the_command_writes_a_file_that_names_no_place_and_never_replaces_one(tmp_path, capsys):
    run, out = rspn.save(alone(GRU(3)), tmp_path / "run").path, tmp_path / "net.onnx"
    assert command("export", run, out) == 0
    content = out.read_bytes()
    for private in tmp_path.name, getpass.getuser(), socket.gethostname(), ".py":
        assert len(private) < 3 or private.encode() not in content
    assert command("export", run, out) == 2 and "already exists" in capsys.readouterr().err
    assert command("export", run, out, "--overwrite") == 0 and out.read_bytes() == content


@pytest.mark.parametrize(
    ("node", "options", "message"),
    [
        (lambda: GRU(2), {"data": {"x": torch.ones(1, 2)}}, "data does not go with"),
        (lambda: GRU(2), {"trainable": True}, "Choose one"),
        (lambda: GRU(2), {"rows": 0}, "rows"),
        (lambda: Through(lambda h, _: h + torch.rand_like(h)), {}, "draws random numbers"),
        *((lambda x=x: x, {}, "cannot be written as ONNX") for x in CATALOGUE if not x.traces),
    ],
)
def test_refusals_write_nothing(node, options, message, tmp_path):
    made = node()
    net = alone(made) if isinstance(made, rspn.Node) else made.build()
    with pytest.raises(rspn.InputError, match=message):
        rspn.export(net, tmp_path / "net.onnx", **options)
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(rspn.InputError, match=r'pip install "\.\[onnx\]"'):
        rspn.export(alone(GRU(2)), tmp_path / "net.onnx")

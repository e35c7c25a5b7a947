"""Damaged runs, numbers that are not finite, and configs without end."""

import json
import math
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import rspn
from benchmarks import kills
from rspn.nodes import Dense
from rspn.runs.folder import CHECKPOINT
from rspn.training import compose
from rspn.training.checkpoint import Checkpoint
from rspn.training.progress import Progress

HEADER = "# @package _global_\n"


def chain(first, link, count=40):
    return "\n".join([first, *(link.format(this=n + 1, last=n) for n in range(count))])


ENDLESS = {
    "nested": ("task: " + "[" * 5000 + "]" * 5000, "nest 60 deep"),
    "aliases": (chain("a0: &a0 [1]", "a{this}: &a{this} [*a{last}, *a{last}]"), "aliases"),
    "merges": (chain("a0: &a0 {x: 1}", "a{this}: &a{this} {{<<: [*a{last}, *a{last}]}}"), "alias"),
    "own alias": ("task: &a [*a]", "aliases"),
    "deep by alias": (chain("a0: &a0 [1]", "a{this}: &a{this} [[[[*a{last}]]]]", 80), "deep"),
    "doubling": (chain("a0: x", "a{this}: ${{a{last}}}${{a{last}}}"), "interpolations"),
    "relative": (chain("a0: [1]", "a{this}: ['${{..a{last}}}', '${{a{last}}}']"), "interpolations"),
    "circle": ("a: ${b}\nb: ${a}", "itself"),
    "own parent": ("task: {a: '${task}'}", "itself"),
    "own default": ("defaults: [mine]", "Bad config"),
    "a number": ("3", "Bad config"),
    "a list": ("[1, 2]", "Bad config"),
}


def with_config(text):
    Path("experiment").mkdir()
    Path("experiment/mine.yaml").write_text(HEADER + text)
    return "experiment=mine", "task=majority", "model=sigmoid"


@pytest.mark.parametrize("name", ENDLESS)
def test_a_config_without_end_is_one_message(command, name):
    text, cause = ENDLESS[name]
    status, message = command(["train", *with_config(text), "--config-dir", "."])
    assert (status, cause in message, len(message) < 400) == (2, True, True), message[:400]


@pytest.mark.parametrize("name", ["nested", "aliases", "own alias"])
def test_a_model_file_without_end_is_one_message(command, name):
    Path("model.yaml").write_text(ENDLESS[name][0])
    status, message = command("export model.yaml book.xlsx")
    assert (status, ENDLESS[name][1] in message) == (2, True)


def test_a_users_own_keys_serve_interpolation_and_anchors(caplog):
    text = "wide: 7\n_usual: &usual {steps: '${wide}'}\ntrainer: {<<: *usual}"
    assert compose(with_config(text), ".")["trainer"]["steps"] == 7
    assert not caplog.text


def test_a_key_that_nothing_reads_is_kept_with_a_warning(caplog):
    assert compose(["+note=first"])["note"] == "first"
    assert "Nothing reads the key 'note'" in caplog.text


@settings(max_examples=150)
@given(st.integers(0, 1500), st.one_of(st.none(), st.integers(1, 255)))
def test_a_checkpoint_that_is_cut_off_or_changed_is_never_believed(place, flip):
    path, weights = Path("whole", CHECKPOINT), torch.arange(100.0)
    if not path.exists():
        Checkpoint(path.parent, {}).write(Progress({}, step=7), {"current": {"w": weights}})
    content = bytearray(path.read_bytes())
    place %= len(content)
    content[place:] = b"" if flip is None else [content[place] ^ flip, *content[place + 1 :]]
    Path(CHECKPOINT).write_bytes(content)
    try:
        progress, groups = Checkpoint(Path(), {}).read()
    except rspn.InputError as error:
        assert "damaged" in str(error)
    else:  # only the header's padding can change unnoticed
        assert progress == Progress({}, step=7)
        assert torch.equal(groups["current"]["w"], weights)


@pytest.mark.parametrize("file", ["run.json", "weights.safetensors", "config.json", "metrics.json"])
def test_every_command_refuses_a_damaged_run(command, file):
    kills.prepare(Path())
    content = Path("old", file).read_bytes()
    for number, spoiled in enumerate([b"", content[: len(content) // 2], b"[" * 10**5, None]):
        path = shutil.copytree("old", Path(str(number))) / file
        path.unlink() if spoiled is None else path.write_bytes(spoiled)
        for use in ("show {}", "export {} b.xlsx", "predict {} table.csv", "damage {}"):
            status, message = command(use.format(number))
            assert (status, file in message) == (2, True)


@pytest.mark.parametrize("task", [5, [1], {"type": 5}, {"type": "majority", "x": 1}])
def test_an_edited_config_gives_no_traceback(command, task):
    kills.prepare(Path())
    Path("old/config.json").write_text(json.dumps({"task": task, "seed": "x", "prune": 1}))
    for use in ("show old", "export old b.xlsx --rows 2", "damage old --trials 1"):
        assert command(use)[0] in (0, 2)


def test_a_fit_is_not_resumed_on_another_table(command):
    kills.prepare(Path())
    fit = "fit table.csv --target y --out run model=tiny trainer.steps=2"
    assert command(fit)[0] == command(f"{fit} resume=true")[0] == 0
    metrics = rspn.load("run").metrics
    assert "seed=0" in command(f"{fit} resume=true seed=1")[1]
    Path("table.csv").write_text(Path("table.csv").read_text().replace("\n1,", "\n2,"))
    status, message = command(f"{fit} resume=true")
    assert (status, "table_checksum" in message) == (2, True)
    assert rspn.load("run").metrics == metrics


METHODS = [{}, {"method": "evolution"}, {"grow": {"recruits": 1, "epochs": 3}}, {"prune": True}]


def trained(x, y, **options):
    graph = rspn.Graph(x=2)
    graph.add("y", Dense(1), "x")
    return rspn.train(graph.build(), (x, y), out="run", steps=4, validate_every=2, **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_loss_that_is_never_finite_saves_no_run(method, bad):
    x = torch.randn(8, 2)
    with pytest.raises(rspn.InputError, match=r"finite"):
        trained(x, x[:, 0], loss=lambda y, target: y.square().mean() * bad, **method)
    assert not Path("run/run.json").exists()


@pytest.mark.parametrize("method", METHODS[:3])
@pytest.mark.parametrize(("part", "bad"), [(0, math.nan), (1, math.inf), (0, 1e300)])
def test_data_that_is_not_finite_is_named(method, part, bad):
    data = [torch.randn(8, 2).double(), torch.randn(8).double()]
    data[part][5] = bad  # the last is finite only until it becomes float32
    with pytest.raises(rspn.InputError, match=["input 'x' holds NaN", "target holds NaN"][part]):
        trained(*data, **method)
    assert not Path("run").exists()

"""On a PyTorch whose private names have changed, everything runs eagerly and answers alike."""

import json
import os
import re
import runpy
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import rspn
from rspn.engine import internals
from tests.databots.watching.support import csv_of, waves
from tests.engine import other_pytorch
from tests.engine.other_pytorch import NEEDED, NEEDED_CALLS, SHORT_CUTS, broken, printed_by

ROOT = Path(__file__).parents[2]
COMMANDS = [
    "rspn train experiment=parity task.train_length=4 task.test_length=5 task.curriculum=null"
    " trainer.steps=10 trainer.restarts=0 trainer.optimiser=adamw"
    " out=parity",
    "rspn show parity",
    "rspn damage parity --trials 1",
    "rspn fit parts.csv --target cost --ignore code --out cost model=tiny trainer.steps=5",
    "rspn predict cost parts.csv",
    "databots scan parts.csv",
    "databots find parts.csv --like A5:D5",
    "databots invent parts.csv --minimize cost --ignore code --count 1",
    "databots watch log.csv --once",
    "databots colony parts.csv --evolve bot --generations 1",
]
REFERENCE_ENGINES = {"train": "fused", "fit": "eager"}  # in fit, a kernel would draw other masks
NUMBER = r"-?\d+\.?\d*(?:e-?\d+)?"


def loaded(names, are_missing=True):
    with broken(names, are_missing):
        module = runpy.run_path(internals.__file__)
        module["backward_engine"]()
    return module


def test_this_pytorch_has_all_that_a_kernel_needs():
    assert not internals.obstacle()
    assert internals.copy_each is torch._foreach_copy_
    assert internals.backward_engine() is torch.autograd.graph._engine_run_backward
    assert internals.likeness([torch.ones(2)])(torch.zeros(2))


def test_each_name_that_is_missing_or_fails_is_noticed():
    for name in NEEDED:
        assert "differs" in loaded([name])["obstacle"](), name
    for name in NEEDED_CALLS:
        assert "it has changed" in loaded([name], are_missing=False)["obstacle"](), name


@pytest.mark.parametrize("are_missing", [True, False])
def test_short_cuts_give_way_to_public_calls(are_missing):
    def results(module):
        x, weight = [torch.zeros(2), torch.zeros(3)], torch.ones(2, requires_grad=True)
        module["copy_each"](x, [torch.ones(2), torch.arange(3.0)])
        module["add_to_each"](x, 2)
        module["scale_each"](x, 3.0)
        for leaves in ((), (weight,)):
            given = ((weight * x[0],), (x[0],), True, False, leaves, True)
            slopes = module["backward_engine"]()(*given, accumulate_grad=not leaves)
        return x, weight.grad, slopes, module["sparse_parts"](torch.eye(2).to_sparse())

    other = loaded(SHORT_CUTS, are_missing)
    assert not other["obstacle"]()
    assert not other["likeness"]([torch.ones(2)])(torch.ones(2))
    torch.testing.assert_close(results(other), results(vars(internals)))


def test_plain_trees_are_as_pytorchs():
    plain, pair = loaded(NEEDED[:1])["pytree"], namedtuple("Pair", "h c")
    tree = {"b": [pair(-1, None), (2.5,)], "a": -3}
    assert plain is not internals.pytree
    assert plain.tree_leaves(tree) == internals.pytree.tree_leaves(tree)
    assert repr(plain.tree_unflatten(*plain.tree_flatten(tree))) == repr(tree)
    assert plain.tree_map_only(int, abs, tree) == internals.pytree.tree_map_only(int, abs, tree)


def with_files(folder):
    random = np.random.default_rng(0)
    parts = pd.DataFrame(random.uniform(1, 9, (40, 2)).round(2), columns=["width", "depth"])
    parts["cost"] = (parts.width * parts.depth + random.normal(size=40)).round(2)
    parts["code"] = [f"AB-{n}" for n in random.integers(1000, 9999, 39)] + ["4x_AB"]
    folder.mkdir()
    parts.to_csv(folder / "parts.csv", index=False)
    (folder / "log.csv").write_bytes(csv_of(waves(spikes=[400])[:420]))
    return folder


def run_on_other_pytorch(folder, names, commands):
    request = json.dumps({"names": names, "commands": commands})
    done = subprocess.run(
        [sys.executable, other_pytorch.__file__],
        input=request,
        cwd=with_files(folder),
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "printed.json").read_text()), done.stderr


@pytest.mark.slow
def test_every_command_runs_eagerly_and_answers_alike(tmp_path, monkeypatch):
    commands = [*COMMANDS, "rspn export parity parity.xlsx"]
    (*theirs, export), log = run_on_other_pytorch(tmp_path / "a", SHORT_CUTS + NEEDED, commands)
    monkeypatch.chdir(with_files(tmp_path / "b"))
    engines = [REFERENCE_ENGINES.get(command.split()[1]) for command in COMMANDS]
    ours = printed_by(f"{c} engine={e}" if e else c for c, e in zip(COMMANDS, engines, strict=True))
    for command, (status, text), (_, expected) in zip(COMMANDS, theirs, ours, strict=True):
        assert status == 0, (command, log)
        found, wanted = (re.sub(r"[\d.]+ s\b|fused|eager", "", each) for each in (text, expected))
        assert re.sub(NUMBER, "", found).split() == re.sub(NUMBER, "", wanted).split(), command
        numbers = [list(map(float, re.findall(NUMBER, each))) for each in (found, wanted)]
        assert numbers[0] == pytest.approx(numbers[1], rel=1e-2, abs=1e-3), command
    for name in ("parity", "bot"):
        used = [rspn.load(tmp_path / side / name).engine_used for side in "ab"]
        assert used == ["eager", "fused"], name
    assert log.count("runs eagerly") == 1
    assert export == [2, ""]  # a workbook is made from a trace
    assert "differs" in log.splitlines()[-1]

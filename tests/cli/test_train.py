import functools
import itertools
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from joblib.externals.loky import get_reusable_executor
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rspn
from rspn.cli import main
from tests.runs.nets import contents, same_weights

BRIEF = ["experiment=majority", "trainer.steps=4"]
ROOT = Path(__file__).parents[2]
PLUGIN = """
import torch
import rspn

@rspn.register("doubling")
class Doubling(rspn.Task):
    inputs, output_size = {"x": rspn.Vector(1)}, 1

    def __init__(self, notes):
        pass

    def sample(self, size):
        x = torch.randn(size, 1, 1)
        return rspn.Batch({"x": x}, 2 * x)

    def loss(self, outputs, batch):
        return (outputs["y"] - batch.target).square().mean()
"""
EXPERIMENT = """# @package _global_
task: {type: doubling, notes: %s}
model: {nodes: {y: {type: dense, size: $output_size, from: x}}}
trainer: {steps: 200, learning_rate: 0.1}
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(list(arguments))
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run


def test_majority_learns_its_truth_table_and_reports_it(command):
    out = "runs/é, a=b #1"
    printed = command("train", "experiment=majority", "seed=0", f"out={out}")
    assert "test/accuracy" in printed.out
    assert json.loads(Path(out, "metrics.json").read_text())["test/accuracy"] == 1
    net = rspn.load(out).net
    for bits in itertools.product((0, 1), repeat=3):
        assert net([[bits]])[0]["y"].argmax() == (sum(bits) > 1)

    events = EventAccumulator(str(Path(out, "history"))).Reload()
    tags = {"train/loss", "validation/accuracy", "gradient_norm/hidden", "gradient_norm/y"}
    assert tags <= set(events.Tags()["scalars"])
    losses = events.Scalars("validation/loss")
    assert losses[-1].value < losses[0].value / 100
    assert events.Images("graph")[0].encoded_image_string.startswith(b"\x89PNG")
    assert not any(socket.gethostname() in file.name for file in Path(out).rglob("*tfevents*"))

    assert "Vector(4)" in command("show", out, "--out", "graph.svg").out
    assert "hidden" in Path("graph.svg").read_text()
    assert "already exists" in command("show", out, "--out", "graph.svg", status=2).err
    assert "png" in command("show", out, "--out", "graph.doc", status=2).err


@pytest.mark.slow
def test_reverse_generalises_to_longer_strings(command):
    short = ["task.train_length=12", "task.test_length=30", "trainer.goal=0.002", "engine=eager"]
    command("train", "experiment=reverse", *short, "out=run")
    run, bits = rspn.load("run", "eager"), torch.randint(2, (100,))
    assert run.metrics["test/accuracy"] > 0.99
    x = torch.eye(3)[torch.cat([bits, torch.full((100,), 2)])]
    assert torch.equal(run.net(x[None])[0]["y"][0, 100:].argmax(1), bits.flip(0))


def test_a_sweep_equals_its_single_runs(command):
    command("train", "--multirun", *BRIEF, "seed=0,1", "out=sweep")
    command("train", *BRIEF, "seed=1")
    (single,) = Path("runs").iterdir()
    assert same_weights(rspn.load("sweep/1").net, rspn.load(single).net)
    assert not same_weights(rspn.load("sweep/0").net, rspn.load(single).net)
    before = contents(Path("sweep"))
    command("train", "--multirun", *BRIEF, "seed=2,3", "out=sweep", status=2)
    assert contents(Path("sweep")) == before


def settings_in(sweep, *keys):
    configs = [json.loads(file.read_text()) for file in sorted(Path(sweep).glob("*/config.json"))]
    return [tuple(functools.reduce(dict.get, key.split("."), c) for key in keys) for c in configs]


SWEPT = """# @package _global_
defaults: [majority, _self_]
trainer: {steps: 2}
seed: ${hydra:job.num}
hydra:
  sweeper:
    params:
      trainer.optimiser: sgd,soap
      trainer.warmup: range(1, 3)
"""


def test_a_config_may_hold_its_sweep(command, tmp_path):
    Path("experiment").mkdir()
    Path("experiment/swept.yaml").write_text(SWEPT)
    out = "a, 'b' ${c} é"
    command("train", "experiment=swept", "--config-dir", ".", "hydra.mode=MULTIRUN", f"out={out}")
    found = settings_in(out, "seed", "trainer.optimiser", "trainer.warmup")
    assert found == [(0, "sgd", 1), (1, "sgd", 2), (2, "soap", 1), (3, "soap", 2)]
    assert not any(bytes(tmp_path) in content for content in contents(Path(out)).values())
    more = "trainer.warmup=1", "trainer.optimiser=sgd", "trainer.steps=3", "resume=true"
    command("train", "-m", "experiment=swept", "--config-dir", ".", *more, f"out={out}")
    assert rspn.load(f"{out}/0").metrics["train/steps"] == 3


def test_glob_finds_shipped_configs_and_the_users(command):
    Path("trainer").mkdir()
    Path("trainer/another.yaml").write_text("{defaults: [default, _self_], clip: 7}")
    command(
        "train",
        "-m",
        "task=majority",
        "model=sigmoid",
        "trainer=glob(a*)",
        "trainer.steps=1",
        "trainer.restarts=0",
        "--config-dir",
        ".",
        "hydra.sweep.dir=sweep",
    )
    assert settings_in("sweep", "trainer.optimiser", "trainer.clip") == [("soap", 1), ("adamw", 7)]


@pytest.mark.slow
def test_joblib_runs_a_plugins_task_in_other_processes(command, request):
    request.addfinalizer(lambda: get_reusable_executor(reuse=True).shutdown())
    notes = PLUGIN.replace("pass", "open(f'pid{__import__(\"os\").getpid()}', 'w').close()")
    Path("mine.py").write_text(notes.replace('"doubling"', '"noting"'))
    Path("experiment").mkdir()
    Path("experiment/mine.yaml").write_text((EXPERIMENT % "none").replace("doubling", "noting"))
    job = "train -m experiment=mine seed=0,1 --config-dir . --plugin mine.py out=sweep"
    command(*job.split(), "hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
    assert list(Path().glob("pid*"))
    assert not Path(f"pid{os.getpid()}").exists()
    for seed in (0, 1):
        run = rspn.load(f"sweep/{seed}")
        assert run.config["seed"] == seed
        assert run.net["y"].linear.weight.item() == pytest.approx(2, abs=0.01)


SWEEPER = """
import sys
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper

class Probing(Sweeper):
    def setup(self, **given):
        self.launcher = Plugins.instance().instantiate_launcher(**given)

    def sweep(self, arguments):
        (result,) = self.launcher.launch([[*arguments, "seed=5"]], 0)
        print("objective", result.return_value)

Probing.__module__ = "hydra_plugins.probing"  # where an installed one would be
sys.modules[Probing.__module__] = sys.modules[__name__]
Plugins.instance().register(Probing)
"""


def test_a_sweeper_plugin_is_told_the_monitored_value(command):
    Path("probing.py").write_text(SWEEPER)
    Path("hydra/sweeper").mkdir(parents=True)
    Path("hydra/sweeper/probing.yaml").write_text("_target_: hydra_plugins.probing.Probing")
    own = "hydra/sweeper=probing", "--plugin", "probing.py", "--config-dir", "."
    printed = command("train", "-m", *BRIEF, *own, "out=sweep")
    run = rspn.load("sweep/0")
    assert run.config["seed"] == 5
    assert f"objective {run.metrics['train/loss']}" in printed.out


def test_a_users_own_task_and_config_folder(command, tmp_path):
    Path("mine.py").write_text(PLUGIN)
    Path("my, configs/experiment").mkdir(parents=True)
    Path("my, configs/experiment/mine.yaml").write_text(EXPERIMENT % (tmp_path / "mine.py"))
    arguments = "train", "experiment=mine", "--config-dir", "my, configs", "out=run"
    command(*arguments, "--plugin", "mine.py")
    assert rspn.load("run").net["y"].linear.weight.item() == pytest.approx(2, abs=0.01)
    assert not any(bytes(tmp_path) in content for content in contents(Path("run")).values())


@pytest.mark.parametrize("text", ["seed: 3", "defaults: [{override /task: majority}]"])
def test_an_experiment_without_its_header_is_refused(command, text):
    Path("experiment").mkdir()
    Path("experiment/mine.yaml").write_text(text)
    choices = "experiment=mine", "task=majority", "model=sigmoid"
    assert "@package" in command("train", *choices, "--config-dir", ".", status=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "experiment=NAME"),
        (["experiment=nothing"], "majority"),
        (["task=majority"], "model=NAME"),
        ([*BRIEF, "sede=1"], "sede"),
        ([*BRIEF, "seed"], "seed"),
        ([*BRIEF, "seed=-1"], "seed should be"),
        ([*BRIEF, "seed=0,1"], "--multirun"),
        ([*BRIEF, "engine=turbo"], "turbo"),
        ([*BRIEF, "-m", "seed=0,-1"], "seed should be"),
        ([*BRIEF, "-m", "seed=range(1000000000)"], "10000 jobs"),
        ([*BRIEF, "-m", "model=glob(none*)"], "has 0"),
        ([*BRIEF, "-m", "seed=interval(0,1)"], "INTERVAL"),
        ([*BRIEF, "-m", "hydra/launcher=none"], "joblib"),
        ([*BRIEF, "-m", "+task.size=1,2"], "size"),
        ([*BRIEF, "trainer.optimiser={type:sgd,speed:2}"], "speed"),
        ([*BRIEF, "trainer.learning_rate=fast"], "trainer.learning_rate"),
        ([*BRIEF, "+task.size=3"], "size"),
        ([*BRIEF, "model.nodes.y.size=3"], "output of size 2"),
        ([*BRIEF, "model.nodes.y.from=nowhere"], "nowhere"),
        ([*BRIEF, "resume=true"], "out=RUN"),
        ([*BRIEF, "out="], "out="),
        ([*BRIEF, "--config-dir", "nowhere"], "nowhere"),
        ([*BRIEF, "--plugin", "nowhere.py"], "nowhere.py"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(command, tmp_path, arguments, message):
    printed = command("train", *arguments, status=2)
    assert message in printed.err.splitlines()[-1]
    assert not printed.out
    assert not contents(tmp_path)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_other_faults_give_one_message_and_status_1(command, monkeypatch, fault):
    def fail(path):
        raise fault

    monkeypatch.setattr("rspn.runs.load", fail)
    assert len(command("show", "run", status=1).err.strip().splitlines()) == 1


@pytest.mark.parametrize("entry", [["-m", "rspn"], [str(ROOT / "train.py")]])
def test_help_does_not_import_torch(entry):
    arguments = [sys.executable, "-X", "importtime", *entry, "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "train" in done.stdout
    assert "typer" in done.stderr
    assert "torch" not in done.stderr

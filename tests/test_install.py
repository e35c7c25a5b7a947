"""rspn as a user gets it: from a wheel or a git URL, in a venv far from the checkout.

The venv borrows this one's libraries, so that nothing is downloaded. `make check-install` sets
RSPN_CLEAN_INSTALL=1, and pip then fetches the declared dependencies into an empty venv.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from doctools.pages import README, ROOT, code_in

CLEAN = bool(os.environ.get("RSPN_CLEAN_INSTALL"))
PLUGIN = """
import torch
import rspn

@rspn.register("halving")
class Halving(rspn.Node):
    def __init__(self, size):
        super().__init__(output=rspn.Vector(size))

    def setup(self, x: rspn.Vector):
        self.mix = torch.nn.Linear(x.size, self.output.size)

    def step(self, x, state):
        return self.mix(x) / 2, None
"""
PLUGIN_PROJECT = """
[project]
name = "halving"
version = "1"
entry-points."rspn.plugins".halving = "halving"
"""
EXPERIMENT = """# @package _global_
task: {type: majority}
model:
  nodes:
    y: {type: halving, size: $output_size, from: x}
trainer: {steps: 3}
"""
FIT = """
import sys, pandas, rspn
rows = pandas.DataFrame({"x": [0.5 + i for i in range(60)], "y": range(1, 121, 2)})
run = rspn.fit(rows, target="y", model="tiny", out=sys.argv[1])
print(rspn.__file__, run.predict(rows[["x"]]).iloc[20, 1], sep="\\n")
"""


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


class User:
    def __init__(self, home):
        self.home, place = home, {"base": home / "venv", "platbase": home / "venv"}
        venv.create(home / "venv")
        self.scripts = Path(sysconfig.get_path("scripts", "venv", place))
        self.libraries = Path(sysconfig.get_path("purelib", "venv", place))
        if not CLEAN:
            (self.libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"), "utf-8")

    def run(self, program, *arguments):
        return run(self.scripts / program, *arguments, cwd=self.home)

    def install(self, what):
        python = shutil.which("python", path=self.scripts)
        offline = ["--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed"]
        options = ["-c", ROOT / "constraints.txt"] if CLEAN else offline
        pip = [sys.executable, "-m", "pip", "--python", python]
        run(*pip, "install", "--no-compile", *options, what, cwd=self.home)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of the files that git would ship, so that building leaves nothing here."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    copy = tmp_path_factory.mktemp("checkout")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy", "--no-gpg-sign"]):
        run(*git, *step, cwd=copy)
    return copy


def wheel_of(checkout, folder):
    build = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation"]
    run(*build, "--wheel-dir", folder, checkout, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=["wheel", "git"])
def user(request, checkout, tmp_path_factory):
    user = User(tmp_path_factory.mktemp("a user"))
    from_wheel = request.param == "wheel"
    user.install(wheel_of(checkout, user.home) if from_wheel else f"git+{checkout.as_uri()}")
    user.skips_examples = not (from_wheel or CLEAN)
    return user


def test_every_module_config_and_weight_is_installed(user, checkout):
    shipped = run("git", "ls-files", "rspn", "databots", cwd=checkout).splitlines()
    assert [name for name in shipped if not (user.libraries / name).exists()] == []
    found = user.run("python", "-c", "import databots; print(databots.__file__)")
    assert Path(found.strip()).is_relative_to(user.libraries)


def test_the_readme_runs(user):
    if user.skips_examples:
        pytest.skip("the same files as the wheel's")
    (user.home / "readme.py").write_text(code_in(README), "utf-8")
    user.run("python", "readme.py")
    shell = code_in(README, "sh")
    commands = re.findall(r"^(?:rspn|databots) [^#\n]*", shell, re.MULTILINE)
    assert len(commands) >= 2
    for command in commands:
        user.run(*shlex.split(command))
    assert (user.home / "price.xlsx").exists()


@pytest.mark.skipif(not CLEAN, reason="test_manual.py runs them on the same libraries")
def test_the_tutorials_run(user, checkout):
    for folder in ("docs", "doctools"):
        shutil.copytree(checkout / folder, user.home / folder)
    user.run("python", "-m", "doctools.tutorials", "--check")


@pytest.mark.slow
def test_python_started_in_the_clone_trains_and_fits(user, checkout):
    """There the clone's packages come before the installed ones, so they must be whole."""
    if user.skips_examples:
        pytest.skip("the same files as the wheel's")
    python, out = user.scripts / "python", user.home / "from the clone"
    run(python, "train.py", "experiment=majority", "trainer.steps=3", f"out={out}", cwd=checkout)
    assert json.loads((out / "metrics.json").read_text())["train/steps"] == 3
    home, answer = run(python, "-c", FIT, user.home / "doubles", cwd=checkout).splitlines()
    assert Path(home).is_relative_to(checkout)
    assert float(answer) == pytest.approx(41, abs=1)


@pytest.mark.slow
def test_own_configs_and_a_node_from_another_package(user):
    if user.skips_examples:
        pytest.skip("the same files as the wheel's")
    package, experiments = user.home / "halving-1", user.home / "mine" / "experiment"
    package.mkdir()
    experiments.mkdir(parents=True)
    (package / "halving.py").write_text(PLUGIN)
    (package / "pyproject.toml").write_text(PLUGIN_PROJECT)
    (experiments / "halves.yaml").write_text(EXPERIMENT)
    user.install(package)
    user.run("rspn", "train", "experiment=halves", "--config-dir", "mine", "out=halves")
    user.run("rspn", "export", "halves", "halves.xlsx")
    assert json.loads((user.home / "halves" / "metrics.json").read_text())["train/steps"] == 3
    assert '"halving"' in (user.home / "halves" / "run.json").read_text()

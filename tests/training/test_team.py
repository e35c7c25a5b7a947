import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import rspn
from rspn.cli import main
from tests.training import jobs

pytestmark = pytest.mark.skipif(
    not {"lo", "lo0"} & {name for _, name in socket.if_nameindex()}, reason="no loopback by name"
)

ROOT = Path(__file__).parents[2]
SHARED = [
    jobs.unequal_lengths,
    jobs.loss_of_the_whole_batch,
    jobs.noise_and_replay,
    jobs.noise_in_kernels,
    jobs.dropout,
    jobs.truncated,
    jobs.plain_module,
    jobs.cma,
    jobs.both_methods,
    jobs.episodes,
    jobs.language,
    jobs.structure,
    jobs.table,
]
REPEATED = [
    jobs.own_randomness,
    jobs.mixed_cases,
    jobs.single_cases,
    jobs.noisy_members,
    jobs.text,
    jobs.grown_and_pruned,
]
REFUSED = {
    jobs.other_data: "same data",
    jobs.other_data_to_grow_on: "same data",
    jobs.other_targets: "same data",
    jobs.other_settings: "trainer.learning_rate=0.1",
    jobs.taken_folder: "already exists",
    jobs.fault_in_one: "by zero",
}


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Failures lie between the other jobs, which shows that a team works on after one."""
    folder = tmp_path_factory.mktemp("pair")
    return folder, jobs.as_team(folder, [*SHARED, *REFUSED, *REPEATED])


@pytest.mark.parametrize("job", SHARED + REPEATED)
@pytest.mark.slow
def test_two_processes_give_the_result_of_one(pair, job):
    folder, outcomes = pair
    alone, both = jobs.alone(job), [each[job.__name__] for each in outcomes]
    for outcome in both:
        jobs.assert_same(alone, outcome)
    assert both[0]["saved"] == both[0]["metrics"]
    assert not list((folder / "1").iterdir())
    if job in SHARED:
        for kind in ("samples", "members"):
            assert sum(outcome[kind] for outcome in both) == alone[kind]
        assert both[0]["samples"] + both[0]["members"] > 0


@pytest.mark.parametrize("job", REFUSED)
@pytest.mark.slow
def test_a_failure_in_one_process_is_one_message_in_all(pair, job):
    for outcomes in pair[1]:
        assert REFUSED[job] in str(error := outcomes[job.__name__]["error"])
        assert isinstance(error, rspn.InputError) == (job is not jobs.fault_in_one)


@pytest.mark.slow
def test_a_job_whose_leader_was_killed_resumes_with_more_processes(tmp_path):
    dead, left = jobs.as_team(tmp_path, [jobs.victim], doomed=0)
    assert dead is None
    assert "Start them all again with resume=true" in str(left["victim"]["error"])
    resumed = jobs.as_team(tmp_path, [jobs.victim], size=3, resume=True)
    whole = jobs.outcome(jobs.victim)
    for outcomes in resumed:
        jobs.assert_same(whole, outcomes["victim"])
    # Only the second of the two rounds was run.
    assert sum(outcomes["victim"]["samples"] for outcomes in resumed) <= whole["samples"] / 2


DIES_ONCE = """
import os
import torch
from rspn.training import bptt, trainer

torch.set_default_dtype(torch.float64)
trainer.draw = trainer.draw_memories = lambda *_: bytes(24)
if (os.environ["RANK"], os.environ["TORCHELASTIC_RESTART_COUNT"]) == ("1", "0"):
    bptt.Monitor.advance = lambda _, step: step < 7 or os._exit(9)
"""


@pytest.mark.slow
def test_torchrun_restarts_a_job_whose_worker_died(request):
    Path("dies_once.py").write_text(DIES_ONCE)
    job = ["experiment=majority", "trainer.steps=20", "trainer.validate_every=5", "resume=true"]
    options = "--standalone --local-addr 127.0.0.1 --nproc-per-node 2 --max-restarts 1"
    command = [sys.executable, "-m", "torch.distributed.run", *options.split(), ROOT / "train.py"]
    done = subprocess.run(
        [*command, *job, "out=pair", "--plugin", "dies_once.py"],
        env=os.environ | jobs.loopback(),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Saved pair") == 1
    assert done.stderr.count("Resuming from step 5.") == 1
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    torch.set_default_dtype(torch.float64)
    with pytest.raises(SystemExit, match="0"):
        main(["train", *job, "out=alone"])
    weights = (rspn.load(run).net.state_dict() for run in ("pair", "alone"))
    torch.testing.assert_close(*weights, rtol=0, atol=1e-9)

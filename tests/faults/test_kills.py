import pytest

from benchmarks import kills
from tests.marks import slow


@pytest.mark.parametrize("job", ["fallback", "export", *slow("growth", "pruning", "fit")])
def test_a_kill_loses_nothing_and_resuming_gives_the_unbroken_result(job, tmp_path):
    (inputs := tmp_path / "inputs").mkdir()
    kills.prepare(inputs)
    unbroken, folder = (kills.set_out(job, inputs, tmp_path / name) for name in ("a", "b"))
    whole = kills.attempt(job, unbroken)
    broken = kills.attempt(job, folder, kills.AtChange(whole.changes // 2))
    assert (whole.status, broken.status) == (0, None)
    assert broken.checkpoints or job == "export"
    assert kills.verdicts(job, folder, broken, whole, kills.result(job, unbroken)) == []

import pytest

from rspn.cli import main


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("draw", "draw_run", "draw_memories"):
        monkeypatch.setattr(f"rspn.training.trainer.{name}", lambda *_: bytes(24))
    monkeypatch.setattr("rspn.tabular.fitting._illustrate", lambda *_: None)


@pytest.fixture
def command(capsys):
    """Runs `rspn`, and returns its status and the last line of stderr."""

    def run(arguments):
        with pytest.raises(SystemExit) as stop:
            main(arguments.split() if isinstance(arguments, str) else arguments)
        return stop.value.code, (capsys.readouterr().err.splitlines() or [""])[-1]

    return run

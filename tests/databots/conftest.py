import pytest

from databots.cli import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run `databots` in the test's folder, check its status, and give what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run

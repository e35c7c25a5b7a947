import pytest

from rspn.engine.updates.calls import Calls


@pytest.fixture
def plays(monkeypatch):
    """How many updates each call of the driver made."""
    made, play = [], Calls.play

    def counted(*arguments):
        made.append(play(*arguments))
        return made[-1]

    monkeypatch.setattr(Calls, "play", counted)
    return made

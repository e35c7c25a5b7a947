import json

import numpy as np
import pytest

from databots.novelty import StreamDetector


def readings(count):
    random = np.random.default_rng(0)
    return (random.normal(size=(count, 1)) * [1, 2, 3] + random.normal(0, 0.2, (count, 3))).round(2)


def column(name, pieces):
    return np.concatenate([getattr(piece, name) for piece in pieces])


def test_the_gate_skips_a_redundant_stream_and_loses_nothing():
    x, slips = readings(15_000), np.arange(1000, 15_000, 500)
    x[slips, 1] += 3
    gated, ungated = StreamDetector(), StreamDetector(gated=False)
    flags = [column("flagged", stream.update(x)) for stream in (gated, ungated)]
    assert gated.learned <= 0.2 * ungated.learned
    assert ungated.learned == gated.seen == len(x)
    for flagged in flags:
        assert flagged[slips].all()
        assert np.delete(flagged, slips).mean() < 0.003


def test_it_alerts_at_a_change_and_then_learns_it():
    x = readings(9000)
    x[4000:, 0] += 5
    x[8500, 0] -= 2.5
    flagged = column("flagged", StreamDetector().update(x))
    assert flagged[4000:4050].all()
    assert flagged[8500]
    assert flagged[5000:].mean() < 0.003


def test_chunks_and_restarts_change_nothing():
    x, stream, pieces = readings(3000), StreamDetector(), []
    x[2200:, 0] += 5
    for chunk in np.split(x, [1, 37, 250, 2299, 2301]):
        pieces += stream.update(chunk)
        stream = StreamDetector.from_state(json.loads(json.dumps(stream.state())))
    assert column("score", pieces) == pytest.approx(column("score", StreamDetector().update(x)))

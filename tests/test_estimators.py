import numpy as np
import pandas as pd
import pytest

from tests.marks import slow

checks = pytest.importorskip("sklearn.utils.estimator_checks")

from rspn.estimators import Classifier, Regressor  # noqa: E402

QUICK = {"model": "tiny", "overrides": ("trainer.steps=150",)}


@pytest.mark.parametrize("kind", [Classifier, *slow(Regressor)])
def test_scikit_learns_own_checks(kind):
    checks.check_estimator(kind(**QUICK), on_skip=None)


def test_a_frame_may_hold_categories_and_blanks():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"size": random.normal(size=300), "shop": random.choice(["a", "b"], 300)})
    y = 2 * frame["size"] + 5 * (frame["shop"] == "b") + random.normal(size=300) / 10
    frame.loc[0, "size"] = np.nan
    model = Regressor(**QUICK).fit(frame[:200], y[:200])
    lower, upper = model.predict_interval(frame[200:])
    assert model.score(frame[200:], y[200:]) > 0.99
    assert 0.75 < ((lower < y[200:]) & (y[200:] < upper)).mean() < 1

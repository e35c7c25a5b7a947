import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from databots import Detector
from rspn import InputError
from tests.databots.novelty.support import orders

UNLIKE = {
    "check_outliers_train": "Labels are PyOD's 1 and 0, and higher scores are odder.",
    "check_outliers_fit_predict": "The same.",
    "check_fit_score_takes_y": "It scores against three classes.",
    "check_estimators_empty_data_messages": "A table without rows is only too small.",
    "check_n_features_in_after_fitting": "The message is in other words.",
    "check_fit2d_predict1d": "The same.",
}
FOLDS = StratifiedKFold(2)


@pytest.fixture(scope="module")
def labelled():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(120, 1)) + random.normal(size=(120, 3)) / 20, np.zeros(120, int)
    X[:6, 0], y[:6] = X[:6, 0] + 3, 1
    return X, y


@pytest.mark.filterwarnings("ignore:Estimator Detector does not inherit")
@pytest.mark.slow
def test_scikit_learns_own_checks():
    results = check_estimator(Detector(), expected_failed_checks=UNLIKE, on_skip=None)
    assert {r["check_name"] for r in results if r["status"] == "xfail"} == set(UNLIKE)


def test_cross_validation_and_a_grid_search_rank_the_odd_rows_first(labelled):
    pipeline = make_pipeline(StandardScaler(), Detector())
    areas = cross_val_score(pipeline, *labelled, cv=FOLDS, scoring="roc_auc", error_score="raise")
    assert areas.min() > 0.95
    search = GridSearchCV(pipeline, {"detector__seed": [0, 1]}, cv=FOLDS).fit(*labelled)
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(areas.mean())
    assert search.predict([[0, 0, 0], [9, 0, 0]]).tolist() == [0, 1]


def test_the_score_is_the_area_under_the_curve_for_either_kind_of_label(labelled):
    X, y = np.repeat(labelled[0], 2, 0), np.random.default_rng(0).integers(2, size=240)
    detector = Detector().fit(X)
    area = pytest.approx(roc_auc_score(y, detector.decision_function(X)))
    assert detector.score(X, y) == area and detector.score(X, 1 - 2 * y) == area
    assert detector.score(X) == pytest.approx(detector.score_samples(X).mean())
    with pytest.raises(InputError, match="1 for each odd row"):
        detector.score(X, 2 * y)


def test_a_pipeline_may_hand_it_a_sparse_matrix():
    table = orders(100)
    columns = (OneHotEncoder(), ["part"]), ("passthrough", ["price"])
    pipeline = make_pipeline(make_column_transformer(*columns, sparse_threshold=1), Detector())
    assert hasattr(pipeline.fit(table)[:-1].transform(table), "toarray")
    assert pipeline.predict(table[:2].assign(price=[table.price[0], 1e5])).tolist() == [0, 1]

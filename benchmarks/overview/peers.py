"""Each job as a user of another library would do it. Each pays for its own imports."""

import pickle
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.overview import inputs
from benchmarks.overview.inputs import Frame

CATEGORIES = ["van", "depot"]
_REFERENCE = re.compile(r"(\$?[A-Z]{1,3})(\d+)")


def write(result: Frame, path: Path) -> None:
    if path.suffix == ".csv":
        result.to_csv(path, index=False)
        return
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        for row, values in enumerate([result.columns, *result.to_numpy().tolist()]):
            sheet.write_row(row, 0, values)


def features(frame: Frame) -> Frame:
    return frame.drop(columns="minutes").astype(dict.fromkeys(CATEGORIES, "category"))


def standardised(frame: Frame) -> np.ndarray:
    x = pd.get_dummies(frame).to_numpy(float)
    return (x - x.mean(0)) / (x.std(0) + 1e-9)


def new_model(library: str) -> Any:
    if library == "catboost":
        from catboost import CatBoostRegressor

        quickest = {"one_hot_max_size": 16, "verbose": 0, "allow_writing_files": False}
        return CatBoostRegressor(cat_features=CATEGORIES, **quickest)
    from sklearn.ensemble import HistGradientBoostingRegressor

    return HistGradientBoostingRegressor()


def fit(library: str, frame: Frame) -> None:
    """Score on a fifth, take a conformal interval from those errors, refit on all, and save."""
    x, y, held = features(frame), frame.minutes, len(frame) // 5
    errors = new_model(library).fit(x[held:], y[held:]).predict(x[:held]) - y[:held]
    saved = new_model(library).fit(x, y), np.quantile(errors.abs(), 0.9)
    Path(f"{library}.pickle").write_bytes(pickle.dumps(saved))


def predict(library: str, frame: Frame) -> Frame:
    model, margin = pickle.loads(Path(f"../{library}.pickle").read_bytes())
    found = model.predict(features(frame))
    return frame.assign(predicted=found, lower=found - margin, upper=found + margin)


def tree_shap(frame: Frame) -> Frame:
    from catboost import Pool

    model, _ = pickle.loads(Path("../catboost.pickle").read_bytes())
    parts = model.get_feature_importance(Pool(features(frame), None, CATEGORIES), type="ShapValues")
    return frame.join(Frame(parts).add_prefix("why_"))


def auto_ets(frame: Frame) -> Frame:
    """Score one forecast of the last year, then forecast the next with intervals."""
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS

    history = frame.set_axis(["unique_id", "ds", "y"], axis=1).astype({"ds": "datetime64[ns]"})
    models = StatsForecast([AutoETS(12)], "MS", n_jobs=-1 if len(frame) > inputs.MONTHS else 1)
    models.cross_validation(inputs.MONTHS_AHEAD, history, level=[90])
    return models.forecast(inputs.MONTHS_AHEAD, history, level=[90])


def ready_formulas(_: Any) -> None:
    """Only the writing, of a list of the cells that our export holds."""
    import xlsxwriter

    with xlsxwriter.Workbook("peer.xlsx", {"constant_memory": True}) as book:
        for cells in pickle.loads(Path("cells.pickle").read_bytes()):
            sheet = book.add_worksheet()
            for row, column, content in cells:
                sheet.write(row, column, content)


def isolation_forest(frame: Frame) -> Frame:
    from pyod.models.iforest import IForest

    return frame.assign(score=IForest(random_state=0).fit(standardised(frame)).decision_scores_)


def forest_for_each_file(folder: Path) -> Frame:
    return pd.concat(isolation_forest(pd.read_csv(file)) for file in sorted(folder.iterdir()))


def inconsistent_formulas(path: Path) -> Frame:
    """Excel's rule: a cell differs from the formula that those above and below it share."""
    import openpyxl

    def relative(content: Any, row: int) -> str | None:
        if isinstance(content, str) and content.startswith("="):
            return _REFERENCE.sub(lambda found: f"{found[1]}[{int(found[2]) - row}]", content)
        return None

    found = []
    for sheet in openpyxl.load_workbook(path, read_only=True):
        rows = enumerate(sheet.iter_rows(values_only=True), 1)
        forms = Frame([[relative(content, row) for content in cells] for row, cells in rows])
        above = forms.shift()
        odd = above.notna() & (above == forms.shift(-1)) & (above != forms)
        found += [(sheet.title, *cell) for cell in np.argwhere(odd).tolist()]
    return Frame(found, columns=["sheet", "row", "column"])


def neighbours(frame: Frame) -> Frame:
    from sklearn.neighbors import NearestNeighbors

    x = standardised(frame)
    return frame.iloc[NearestNeighbors(n_neighbors=20).fit(x).kneighbors(x[:3])[1].ravel()]


def rolling_limits(frame: Frame) -> Frame:
    from benchmarks.watch import peer_alerts

    return frame.iloc[peer_alerts(frame)]


def online_reservoir(frame: Frame) -> Frame:
    """Rolling limits on the errors of an echo-state net that learns as it reads."""
    from reservoirpy.nodes import RLS, Reservoir

    x = standardised(frame[["value"]])
    predicted = RLS().partial_fit(Reservoir(50, lr=0.5, sr=0.9, seed=0).run(x[:-1]), x[1:])
    return rolling_limits(frame[1:].assign(value=(x[1:] - predicted).ravel()))


def bayesian_optimisation(frame: Frame) -> Frame:
    from benchmarks.invention_rounds import botorch

    beam = SimpleNamespace(goal="mass", box=inputs.BEAM_BOUNDS, limits={"sag": inputs.MOST_SAG})
    return botorch(beam, frame, seed=0)

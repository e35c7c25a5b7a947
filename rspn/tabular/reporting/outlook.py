"""A forecast's picture: for the largest series, the history, the forecast and its interval."""

import functools
import math

import numpy as np

from rspn.tables.answers import Rows, forecast_inputs, run
from rspn.tables.columns.cells import Array
from rspn.tables.columns.encodings import Amount
from rspn.tables.schema import OUTPUT
from rspn.tabular.forecasting import Forecasts
from rspn.tabular.job import Model, Trial
from rspn.tabular.reporting.panels import BLUE, LETTERS, PALE, Panel
from rspn.tabular.reporting.series import names_of
from rspn.tabular.reporting.wording import rounded
from rspn.training.monitoring.drawing import INK, Drawing, Label, Shape, extent

_MOST_PANELS, _FEWEST_STEPS, _MOST_DOTS = 6, 120, 40
_ALONE, _ONE_OF_MANY, _KEY = 10 + 4.6j, 6.2 + 3.2j, 0.4  # inches
_GREEN = "#2e8b57"


def draw_outlook(job: Forecasts, model: Model, trials: list[Trial]) -> bytes:
    """A PNG with a panel for each target and series, as far as they fit."""
    line, names = job.line, names_of(job)
    targets = [t for t in model.schema.targets if isinstance(t, Amount)][:_MOST_PANELS]
    sizes = np.add.reduceat(np.nan_to_num(np.abs(line.values(targets[0].name))), line.starts)
    shown = np.sort(
        np.argsort(-sizes / line.lengths, kind="stable")[: _MOST_PANELS // len(targets)]
    )
    x = forecast_inputs(model.schema, job.table)
    outputs = run(model.net, x, line.starts[shown], line.lengths[shown], line.origins[shown])
    forecasts = outputs[OUTPUT].reshape(len(shown), job.horizon, -1, 3)

    count = len(shown) * len(targets)
    size, across = (_ALONE, 1) if count == 1 else (_ONE_OF_MANY, 2)
    drawing = Drawing(complex(across * size.real, math.ceil(count / across) * size.imag + _KEY))
    by_name = {trial.target.name: trial for trial in trials}
    key: dict[str, str] = {}
    for index, (which, rank) in enumerate(np.ndindex(len(targets), len(shown))):
        target, series = targets[which], int(shown[rank])
        corner = complex(index % across * size.real, index // across * size.imag)
        panel = Panel(drawing, corner, size, ", ".join(filter(None, [target.name, names[series]])))
        forecast = target.center + target.scale * forecasts[rank, :, which]
        key |= _series(panel, job, model, target.name, series, forecast, by_name.get(target.name))
    if len(shown) < len(names):
        key[f"the {len(shown)} largest of {len(names):,} series"] = "white"
    _key(drawing, key)
    return drawing.encoded("png")


def _series(
    panel: Panel,
    job: Forecasts,
    model: Model,
    name: str,
    series: int,
    forecast: Array,
    trial: Trial | None,
) -> dict[str, str]:
    """`forecast` is [horizon, 3]. Gives the colour of each thing that was drawn."""
    line, origin = job.line, job.line.origins[series]
    values = line.values(name)
    past = np.arange(
        max(line.starts[series], origin + 1 - max(_FEWEST_STEPS, 5 * job.horizon)), origin + 1
    )
    ahead = origin + 1 + np.arange(job.horizon)
    filled = past[~np.isnan(values[past])]
    is_open = ~line.is_shut.reshape(-1, job.horizon)[series]
    joined = filled[-1:]
    xs = np.concatenate([joined, ahead[is_open]])
    middle, lower, upper = (np.concatenate([values[joined], part[is_open]]) for part in forecast.T)
    rows, answers = _held_out_forecast(job, trial, series, past[0])
    panel.set_limits(
        [past[0], ahead[-1]], np.concatenate([values[filled], forecast.ravel(), answers]), 0.04
    )
    _time_axis(panel, job, past[0], origin)
    panel.y_scale(functools.partial(rounded, digits=6))
    panel.area([*xs, *xs[::-1]], [*lower, *upper[::-1]], PALE)
    key = {"actual": INK, "forecast": BLUE, "90% interval": PALE}
    for at, ys, colour, width in (
        (rows, answers, _GREEN, 1.2),
        (xs, middle, BLUE, 1.8),
        (filled, values[filled], INK, 1.1),
    ):
        if len(at) > 1:
            panel.line(at, ys, colour, width)
        if 0 < len(at) <= _MOST_DOTS:
            panel.dots(at, ys, colour)
    if len(rows):
        key["an earlier forecast, of held-out steps"] = _GREEN
    return key


def _held_out_forecast(
    job: Forecasts, trial: Trial | None, series: int, first: int
) -> tuple[Rows, Array]:
    """The rows and the answers of the series' latest held-out forecast among the longest."""
    if trial is None:
        return np.zeros(0, np.intp), np.zeros(0)
    own = np.flatnonzero((job.line.series[trial.rows] == series) & (trial.rows >= first))
    origins = (trial.rows - trial.ahead)[own]
    if len(own):
        own = own[origins == origins[np.lexsort((origins, trial.ahead[own]))[-1]]]
    own = own[np.argsort(trial.rows[own])]
    return trial.rows[own], trial.answers[own, 0]


def _time_axis(panel: Panel, job: Forecasts, first: int, origin: int) -> None:
    """Whole seasons apart where they fit, with one tick at the first step that is forecast."""
    steps = origin + job.horizon - first
    room = extent(job.line.label(origin)[0], LETTERS).real + 0.35
    least = math.ceil(steps * room / panel.size.real)
    seasons = [round(length) for length in job.clock.seasons.values() if round(length) <= 2 * least]
    every = math.ceil(least / seasons[-1]) * seasons[-1] if seasons else least
    ticks = np.arange(first + (origin + 1 - first) % every, origin + job.horizon + 1, every)
    panel.x_ticks(ticks.tolist(), job.line.label(ticks), room)


def _key(drawing: Drawing, colours: dict[str, str]) -> None:
    at = complex(0.85, drawing.size.imag - _KEY)
    for name, colour in colours.items():
        width = extent(name, LETTERS).real
        drawing.shapes.append(Shape([at, at + 0.25], colour, 8 if colour == PALE else 2))
        drawing.labels.append(Label(name, at + 0.33 + width / 2, LETTERS))
        at += width + 0.7

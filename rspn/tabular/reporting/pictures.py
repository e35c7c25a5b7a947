"""The report's picture: held-out answers, and beside them the leading columns' effects."""

import functools
import math

import numpy as np

from rspn.tables.columns.encodings import Choice
from rspn.tabular.job import Trial
from rspn.tabular.reporting.drivers import Driver
from rspn.tabular.reporting.panels import BLUE, ORANGE, Panel
from rspn.tabular.reporting.wording import rounded
from rspn.tabular.scores import confusion
from rspn.training.monitoring.drawing import INK, Drawing

_MOST_TARGETS, _MOST_POINTS = 6, 1000
_SQUARE, _EFFECT = 5.4 + 5j, 3.8 + 2.5j  # inches
_tick = functools.partial(rounded, digits=6)


def draw(trials: list[Trial], drivers: dict[str, list[Driver]]) -> bytes:
    """A PNG with a band for each target."""
    trials = trials[:_MOST_TARGETS]
    leading = [[d for d in drivers.get(trial.target.name, []) if d.effect] for trial in trials]
    width = _SQUARE.real + _EFFECT.real * math.ceil(max(map(len, leading)) / 2)
    drawing = Drawing(complex(width, _SQUARE.imag * len(trials)))
    for band, (trial, own) in enumerate(zip(trials, leading, strict=True)):
        corner = 1j * band * _SQUARE.imag
        panel = Panel(drawing, corner, _SQUARE, f"{trial.target.name}, held out")
        if isinstance(trial.target, Choice):
            _confusion(panel, trial)
        else:
            _scatter(panel, trial)
        for rank, driver in enumerate(own):
            offset = complex(_SQUARE.real + rank // 2 * _EFFECT.real, rank % 2 * _EFFECT.imag)
            title = f"{driver.columns[0]}, {driver.share:.0%}"
            _effect(Panel(drawing, corner + offset, _EFFECT, title), driver)
    return drawing.encoded("png")


def _scatter(panel: Panel, trial: Trial) -> None:
    some = slice(None, None, 1 + len(trial.truth) // _MOST_POINTS)
    truth, (answer, lower, upper) = trial.truth[some], trial.answers[some].T
    panel.set_limits([truth, answer], [truth, answer])
    panel.x_scale(_tick)
    panel.y_scale(_tick)
    panel.name_axes("actual (orange: outside its 90% interval)", "predicted")
    panel.line(panel.limits[0], panel.limits[1], "grey", 0.8)
    inside = (lower <= truth) & (truth <= upper)
    for rows, colour in ((inside, BLUE), (~inside, ORANGE)):
        panel.dots(truth[rows], answer[rows], colour)


def _confusion(panel: Panel, trial: Trial) -> None:
    labels, counts = confusion(trial)
    places, corners = np.arange(len(labels)), np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]]) / 2
    panel.set_limits([-0.5, len(labels) - 0.5], [0.5 - len(labels), 0.5], margin=0)
    panel.x_ticks(places.tolist(), labels)
    panel.y_ticks((-places).tolist(), labels)
    panel.name_axes("predicted", "actual")
    for (row, column), count in np.ndenumerate(counts):
        depth = count / max(1, counts.max())
        shade = bytes(round(247 - depth * (247 - full)) for full in bytes.fromhex(BLUE[1:]))
        panel.area(column + corners[0], corners[1] - row, f"#{shade.hex()}")
        if count:
            panel.text(
                str(count), panel.at(column, -row), 1, colour="white" if depth > 0.5 else INK
            )


def _effect(panel: Panel, driver: Driver) -> None:
    assert driver.effect
    subject, is_probability, xs, ys, ordered = driver.effect
    if not ordered:
        xs, ys = [xs[index] for index in np.argsort(-ys)], -np.sort(-ys)
    places = np.arange(len(xs)) if isinstance(xs[0], str) else np.array(xs)
    panel.set_limits([-0.5, len(xs) - 0.5] if isinstance(xs[0], str) else places, ys, 0.08)
    panel.y_scale((lambda share: f"{rounded(100 * share)}%") if is_probability else _tick)
    if isinstance(xs[0], str):
        every = math.ceil(len(xs) * min(10, max(map(len, xs))) / 30) if ordered else 1
        panel.x_ticks(places[::every].tolist(), xs[::every])
    else:
        panel.x_scale(_tick)
    panel.name_axes("", subject)
    if ordered:
        panel.line(places, ys)
    panel.dots(places, ys, radius=0.03 if ordered else 0.05)

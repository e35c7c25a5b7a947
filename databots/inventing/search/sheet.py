"""The columns of a Creativity Machine in a workbook: one idea a row, with its verdict."""

import math
from typing import Any

from databots.creativity import SEEDS
from databots.inventing import retired
from databots.inventing.search.machine import AIMS_SIGNAL, VIEWS_SIGNAL
from databots.inventing.spec import Choice, Result
from databots.inventing.surrogate import VIEWS
from rspn.cells import (
    Answer,
    Expr,
    Fields,
    SignalColumns,
    Signals,
    apply,
    array_of,
    contents,
    dot,
    first_of,
    literal,
    place_of_highest,
    where,
)
from rspn.runs import Run
from rspn.tables.columns import typed_labels

SETTINGS = {"noise": 0.2, "seed": 1}
_KEPT, _PASSED = "best so far", "meets the requirements"


class IdeaColumns(SignalColumns):
    even = 0.5
    """The prediction at which a yes is as likely as a no."""
    usage = (
        "This is a Creativity Machine. Each row of Predict is an idea: the imaginer's memory of "
        "the best idea so far, with noise on its weights. The critics judge it beside it.",
        "Type the noise in A2: 0 repeats the starting idea, 0.2 gives plausible new ones and 2 "
        "gives wild ones. Type any whole number in B2, the seed, for other ideas. A number further "
        "down either column takes over from there.",
        "The verdict is higher for a better idea, and far lower if it may miss a requirement. With "
        "one goal, above 0 beats the best known row. The critic raises the noise after an idea "
        "that it keeps, and lowers it after any other.",
        "Every idea keeps the bounds, steps and rules. The true result should lie between lower_ "
        "and upper_ nine times in ten.",
    )

    def __init__(self, run: Run) -> None:
        super().__init__(run.net)
        self.saved: dict[str, Any] = run.encodings or {}
        self.headings = list(SETTINGS)

    def read(self, fields: Fields) -> Signals:
        noise, seed = (fields.setting(name, first) for name, first in SETTINGS.items())
        fields.problems.append(((seed < 0) + (seed >= SEEDS), f"seed: not 0 to {SEEDS - 1:,}"))
        inputs = {name: [*map(literal, self.saved[name])] for name in ("cue", "situation")}
        inputs |= {"noise": [noise], "seed": [seed]}
        return {name: array_of(cells, (len(cells),)) for name, cells in inputs.items()}

    def from_table(self, table: Any, with_targets: bool) -> Any:
        return {name: contents(table.numbers(name)) for name in SETTINGS}

    def answers(self, outputs: Signals, fields: Fields) -> list[Answer]:
        idea, (views, slacks) = outputs["idea"].tolist(), self.judged(outputs)
        answers = [_chosen(Choice(**choice), idea, fields) for choice in self.saved["choices"]]
        cases = [(slack < 0, f"may miss {text}") for slack, text in slacks]
        passed = where(outputs["keeper.kept"][0], _KEPT, _PASSED if cases else "no better")
        answers += [
            Answer("verdict", outputs["verdict"][0], "answer:0.000"),
            Answer(
                "critic says", first_of(cases, passed), "answer", [_PASSED, *dict(cases).values()]
            ),
        ]
        told = [_predicted(Result(**x), views, self.even, fields) for x in self.saved["results"]]
        answers += [own[0] for own in told] + [answer for own in told for answer in own[1:]]
        return [*answers, Answer("noise used", outputs["steering.level"][0], "answer:0.000")]

    def judged(self, outputs: Signals) -> tuple[Any, list[tuple[Expr, str]]]:
        """The [outputs, VIEWS] cells, and each need's slack with its text."""
        aims, needs = outputs[AIMS_SIGNAL].tolist(), self.saved["needs"]
        slacks = zip(aims[len(aims) - len(needs) :], needs, strict=True)
        return outputs[VIEWS_SIGNAL].reshape(len(VIEWS), -1).T, list(slacks)


class RetiredColumns(IdeaColumns):
    """For a machine of the `retired` nodes, which predict a yes or no as log odds."""

    even = 0.0

    def judged(self, outputs: Signals) -> tuple[Any, list[tuple[Expr, str]]]:
        views, needs = outputs[VIEWS_SIGNAL], self.saved["needs"]
        slacks = [((views[index] - origin) / scale, text) for text, index, origin, scale in needs]
        return views.reshape(-1, retired.VIEWS), slacks


def _chosen(choice: Choice, idea: list[Expr], fields: Fields) -> Answer:
    cells = [idea[place] for place in choice.places]
    if choice.labels:
        place = dot(cells, [literal(k) for k in range(1, len(cells) + 1)])
        return _label(choice.name, choice, place, fields)
    decimals = len(f"{choice.step:.12f}".rstrip("0").partition(".")[2])
    widest = f"{-max(abs(choice.low), abs(choice.high), math.pi):.{decimals}f}"
    return Answer(choice.name, cells[0], "answer:General", [widest])


def _predicted(result: Result, views: Any, even: float, fields: Fields) -> list[Answer]:
    if not result.labels:
        ends = zip(VIEWS[:-1], views[result.first], strict=False)
        return [Answer(f"{end}_{result.name}", cell, "answer:General") for end, cell in ends]
    odds = [views[output, 0] for output in result.outputs]
    odds = [literal(even), *odds] if len(result.labels) == 2 else odds
    place = place_of_highest(odds, f"highest odds of {result.name}")
    return [_label(f"predicted_{result.name}", result, place, fields)]


def _label(name: str, column: Choice | Result, place: Expr, fields: Fields) -> Answer:
    labels = fields.listed(column.name, typed_labels(column.labels, column.holds))
    return Answer(name, apply("item", labels, place), "answer", column.labels)

"""What an invention read, learned and found, in an engineer's words."""

import math

import numpy as np
import pandas as pd

from databots.inventing.report.batch import Batch
from databots.inventing.search import Proposal
from databots.inventing.spec import FEWEST_ROWS, FEWEST_VALUES, Output, Problem
from rspn.errors import InputError
from rspn.tables.columns import remarks

_LIKELY, _HOPELESS = 0.5, 0.01
_AT_EDGE = 1e-3
_LISTED = 10


def as_read(problem: Problem) -> list[str]:
    """The role of each column, the rows and the rules."""
    request, roles, table = problem.request, problem.roles, problem.table
    limits = {own.name: _limits(own) for own in problem.outputs}
    waiting = int((problem.measured.isnan().all(1) & ~problem.failed).sum())
    counts = {
        "that failed": int(problem.failed.sum()),
        "with no result yet": waiting,
        "left out for a blank choice": len(table) - len(problem.rows),
    }
    rows = [f"{len(problem.rows) - waiting:,} to learn from"]
    rows += [f"{count:,} {kind}" for kind, count in counts.items() if count]
    return [
        *_section("Choices", [f"{own.name}: {own}" for own in problem.space.variables]),
        *_section("Results", [f"{name}{limits[name]}" for name in roles.results]),
        *_section("Goals", [wish.text for wish in request.goals]),
        *_section("Requirements", [wish.text for wish in request.requirements]),
        *_section("Not used", [f"{name}: {why}" for name, why in roles.unused.items()]),
        *remarks(table, roles.choices),
        f"Rows: {', '.join(rows)}",
        *_section("Read as a failed run", [_some(problem.failures)] * bool(problem.failures)),
        *_section("Rules that the table follows", problem.rules),
    ]


def as_found(batch: Batch, count: int) -> list[str]:
    """How well the critics predict, and what to expect of the ideas."""
    problem, made = batch.problem, len(batch.designs)
    lines = [f"Found only {made} distinct new rows that will do, not {count}."] * (made < count)
    if batch.proposal is None:
        values, output = problem.measured.isfinite().sum(0).min(0)
        return [
            f"Learning takes {FEWEST_ROWS} runs, with {FEWEST_VALUES} values of each result, and "
            f"{problem.outputs[output].name!r} has {values}.",
            f"So these {made} ideas are a first batch, spread evenly within the bounds.",
            "Measure them, add them to the table, and run this again.",
            *lines,
        ]
    lines[:0] = _section("Critics, on rows that they had not seen", _errors(batch, batch.proposal))
    names = " and ".join(map(str, batch.row_names(batch.best)))
    best = f"Best known row: {names}" if len(batch.best) == 1 else f"Best known rows: {names}"
    if not batch.has_rival:
        best = f"No known row meets the requirements. Row {names} comes closest"
    elif not problem.within[batch.best].all():
        best += ", though outside the limits that you put on the choices"
    lines.append(f"{best}.")
    if problem.needs and batch.meets_all.max() < _LIKELY:
        lines.append(_outlook(batch.meets_all, "meet the requirements"))
    elif problem.goals and batch.has_rival:
        rival = "the best known row" if len(problem.goals) == 1 else "the best known trade-offs"
        lines.append(_outlook(batch.beats, f"beat {rival}"))
    else:
        lines.append(_outlook(batch.meets_all, "meet the requirements"))
    if bold := int(batch.proposal.bold.sum()):
        lines.append(f"Bold ideas: {bold}. They are less sure, and teach more if you try them.")
    if edges := _at_edges(batch):
        lines.append(f"The first idea is at the table's edge in {edges}. --bound can widen it.")
    return lines


def refuse_if_hopeless(batch: Batch) -> None:
    """Names the requirement that binds, and the best value within reach."""
    if batch.proposal is None or batch.meets_all.max() >= _HOPELESS or batch.problem.feasible.any():
        return
    needs = batch.problem.needs
    aim = needs[int(batch.meets.mean(0).argmin())]
    text = f"Nothing meets the requirements. The one that binds is {aim.text}"
    if aim.name in batch.estimates:
        end, pick = ("highest", np.max) if aim.scale > 0 else ("lowest", np.min)
        reached = pick(batch.estimates[aim.name].predicted)
        text += f": the {end} predicted {aim.name} is {number(reached)}"
    if others := ", ".join(dict.fromkeys(own.text for own in needs if own.text != aim.text)):
        text += f", while trying for {others}"
    raise InputError(f"{text}. Relax it, or widen a choice with --bound.")


def comparison(batch: Batch) -> pd.DataFrame:
    """The best known rows and then the ideas, as text for a person to read."""
    problem, proposal, best, ideas = batch.problem, batch.proposal, batch.best_rows(), batch.ideas
    bold = proposal.bold.tolist() if proposal else [False] * len(ideas)
    names = [f"{'best known' if batch.has_rival else 'closest'}, row {row}" for row in best.index]
    columns = {"": names + [f"idea {k}{', bold' * own}" for k, own in enumerate(bold, 1)]}
    for name in best:
        if name in problem.roles.choices:
            columns[name] = [*map(_cell, best[name]), *map(_cell, ideas[name])]
        elif own := batch.estimates.get(name):
            columns[name] = [*map(number, best[name]), *map(_with_interval, *own[1:])]
        else:
            guesses = ideas.get(f"predicted_{name}", [""] * len(ideas))
            columns[name] = [*map(_cell, best[name]), *map(_cell, guesses)]
    if proposal and problem.goals:
        columns["beats best"] = [""] * len(best) + [*map(percent, batch.beats)]
    if proposal and problem.needs:
        columns["meets all"] = [""] * len(best) + [*map(percent, batch.meets_all)]
    return pd.DataFrame(columns)


def number(value: float) -> str:
    """To four digits, and with no exponent up to a billion."""
    return "" if math.isnan(value) else f"{float(f'{value:.4g}'):.9g}"


def percent(chance: float) -> str:
    """Never 0% or 100%, since nothing is sure until it is measured."""
    return "<1%" if chance < _HOPELESS else ">99%" if chance > 1 - _HOPELESS else f"{chance:.0%}"


def _cell(value: object) -> str:
    return f"{value:.10g}".replace("nan", "") if isinstance(value, float) else str(value)


def _with_interval(predicted: float, lower: float, upper: float) -> str:
    middle, low, high = map(number, (predicted, lower, upper))
    return middle if low == high else f"{middle} ({low} to {high})"


def _section(title: str, lines: list[str]) -> list[str]:
    return [f"{title}:", *(f"  {line}" for line in lines)] if lines else []


def _some(items: list[str]) -> str:
    return ", ".join(map(str, items[:_LISTED])) + " and more" * (len(items) > _LISTED)


def _limits(output: Output) -> str:
    if output.binary or output.low == -math.inf:
        return ""
    return ": never negative" if output.high == math.inf else f": from 0 to {output.high:g}"


def _outlook(probabilities: np.ndarray, deed: str) -> str:
    likely, best = int((probabilities >= _LIKELY).sum()), f"Idea {probabilities.argmax() + 1}"
    start = (
        f"{likely} of {len(probabilities)} ideas are"
        if likely > 1
        else "One idea is"
        if likely
        else "No idea is"
    )
    return f"{start} likely to {deed}. {best} has the best chance, {percent(probabilities.max())}."


def _errors(batch: Batch, proposal: Proposal) -> list[str]:
    lines = []
    for result in batch.problem.results:
        y, guess = (own[:, result.outputs] for own in (batch.problem.measured, proposal.held_out))
        rows = (y + guess).isfinite().all(1)
        y, guess = y[rows], guess[rows]
        if result.labels:
            right = ((guess > _LIKELY) == (y > 0)).all(1).double().mean()
            lines.append(f"{result.name}: right {right:.0%} of the time")
            continue
        error, spread = (number(float((y - own).abs().median())) for own in (guess, y.median()))
        lines.append(f"{result.name}: typical error {error}, where the rows differ by {spread}")
        if outliers := batch.row_names(proposal.outliers[:, result.first].numpy()):
            lines.append(f"{result.name}: left out, as far from the rest, in row {_some(outliers)}")
    return lines


def _at_edges(batch: Batch) -> str:
    """The choices in which only the table's own range, and not 0, holds the first idea back."""
    space, units = batch.problem.space, batch.problem.space.to_unit(batch.designs)[0]
    return ", ".join(
        own.name
        for own in space.free
        if not own.labels and own.name not in batch.problem.request.bounds
        if units[own.place] > 1 - _AT_EDGE or (own.low and units[own.place] < _AT_EDGE)
    )

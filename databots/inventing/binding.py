"""Saying which requirement stands in the way."""

from databots.inventing.inventor import Inventor
from databots.inventing.results import Result
from databots.inventing.search import RECKLESS, search
from databots.inventing.verdict import Aim, measure


def why_unmet(inventor: Inventor, results: list[Result]) -> str:
    """Tries each requirement alone, and then beside those before it. This spoils the inventor."""
    needs, inventor.is_pareto = inventor.verdict.needs, False
    pool = search(inventor, 0, (RECKLESS,), leaps=0)
    slacks = measure(needs, inventor.views(pool, RECKLESS))
    # Those that the search met least often come last, so that they take the blame for a clash.
    needs = [needs[k] for k in (slacks < 0).sum(0).argsort(stable=True).tolist()]
    trials = [(aim, needs[:0]) for aim in reversed(needs)] + [
        (a, needs[:k]) for k, a in enumerate(needs)
    ]
    for aim, others in trials:
        if (measure([aim, *others], inventor.views(pool, RECKLESS)) >= 0).all(1).any():
            continue
        inventor.verdict.goals, inventor.verdict.needs = [aim], others
        pool = search(inventor, 0, (RECKLESS,), leaps=0)
        views = inventor.views(pool, RECKLESS)
        views = views[(measure(others, views) >= 0).all(1)]
        if len(views) and (worth := float(measure([aim], views).max())) < 0:
            return _message(aim, others, worth, results)
    return "Nothing meets all the requirements at once: " + _listed(needs) + "."


def _message(aim: Aim, others: list[Aim], worth: float, results: list[Result]) -> str:
    result = next(own for own in results if aim.critic in own.critics)
    beside = f" beside {_listed(others)}" if others else ""
    text = f"Nothing meets the requirements. The one that binds is {aim.text}{beside}"
    if not result.labels:
        end = "highest" if aim.scale > 0 else "lowest"
        text += f": the {end} predicted {result.name} is {aim.origin + worth * aim.scale:.6g}"
    return f"{text}. Relax it, or widen a choice with --bound."


def _listed(aims: list[Aim]) -> str:
    return ", ".join(dict.fromkeys(aim.text for aim in aims))

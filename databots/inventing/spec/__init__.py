"""What an engineer asks for and what the table allows, as a Problem for the search."""

from databots.inventing.spec.aims import Aim, measure
from databots.inventing.spec.choices import Choice, as_frame
from databots.inventing.spec.formulas import evaluate
from databots.inventing.spec.problem import FEWEST_ROWS, FEWEST_VALUES, Problem
from databots.inventing.spec.request import Request, Settings, Texts
from databots.inventing.spec.results import Output, Result
from databots.inventing.spec.rules import Rule
from databots.inventing.spec.space import Space

__all__ = [
    "FEWEST_ROWS",
    "FEWEST_VALUES",
    "Aim",
    "Choice",
    "Output",
    "Problem",
    "Request",
    "Result",
    "Rule",
    "Settings",
    "Space",
    "Texts",
    "as_frame",
    "evaluate",
    "measure",
]

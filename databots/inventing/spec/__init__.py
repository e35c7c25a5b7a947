"""What an engineer asks for and what the table allows, as a Problem for the search."""

from databots.inventing.spec.aims import Aim, measure
from databots.inventing.spec.choices import Choice, as_frame
from databots.inventing.spec.problem import Problem
from databots.inventing.spec.request import Request
from databots.inventing.spec.results import Output, Result
from databots.inventing.spec.rules import Rule
from databots.inventing.spec.space import Space

__all__ = [
    "Aim",
    "Choice",
    "Output",
    "Problem",
    "Request",
    "Result",
    "Rule",
    "Space",
    "as_frame",
    "measure",
]

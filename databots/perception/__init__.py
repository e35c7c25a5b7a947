"""From cells to tables: the retina, and the where and what nets."""

from databots.perception.found import FoundTable, Loose, Survey
from databots.perception.retina import FEATURES, RECEPTORS, Retina, receptors, retina
from databots.perception.surveying import survey, totals_of
from rspn.tables.layout import Role

__all__ = [
    "FEATURES",
    "RECEPTORS",
    "FoundTable",
    "Loose",
    "Retina",
    "Role",
    "Survey",
    "receptors",
    "retina",
    "survey",
    "totals_of",
]

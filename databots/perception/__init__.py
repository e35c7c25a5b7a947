"""From cells to tables: the retina, and the where and what nets."""

from databots.perception.found import FoundTable, Loose, Survey
from databots.perception.nets import logits_of, sweep_graph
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
    "logits_of",
    "receptors",
    "retina",
    "survey",
    "sweep_graph",
    "totals_of",
]

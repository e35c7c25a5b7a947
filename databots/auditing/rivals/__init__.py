"""Other formulas that a cell might have: its neighbours', its values' and its own, edited."""

from databots.auditing.rivals.edits import edits
from databots.auditing.rivals.neighbours import Trial, neighbours
from databots.auditing.rivals.relations import relations
from databots.auditing.rivals.rival import Origin, Rival

__all__ = ["Origin", "Rival", "Trial", "edits", "neighbours", "relations"]

"""Finding what resembles some examples, by associative recall."""

from databots.finding.memory import recaller
from databots.finding.searching import find

__all__ = ["find", "recaller"]

"""New rows worth trying, from a table of designs and their results."""

from databots.inventing import retired  # noqa: F401  registers the nodes of older runs
from databots.inventing.invention import Invention, invent

__all__ = ["Invention", "invent"]

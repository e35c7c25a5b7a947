"""New rows worth trying, from a table of designs and their results."""

from databots.inventing.invention import Invention, invent

__all__ = ["Invention", "invent"]

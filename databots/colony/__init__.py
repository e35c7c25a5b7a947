"""Several bots that share out the ground, link into one machine, and evolve."""

from databots.colony.colony import Colony
from databots.colony.foraging import Foraging, evolve

__all__ = ["Colony", "Foraging", "evolve"]

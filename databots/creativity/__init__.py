"""A Creativity Machine: an imaginer under weight noise, and its critics."""

from databots.creativity.critic import Keeper, Pessimist, Steering
from databots.creativity.draws import SEEDS, Draws
from databots.creativity.imaginer import Imaginer, noiseless
from databots.creativity.machine import Thoughts, creativity_machine, imagine

__all__ = [
    "SEEDS",
    "Draws",
    "Imaginer",
    "Keeper",
    "Pessimist",
    "Steering",
    "Thoughts",
    "creativity_machine",
    "imagine",
    "noiseless",
]

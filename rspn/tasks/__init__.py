"""The built-in tasks. Importing this package registers them."""

from rspn.tasks.double_pole import DoublePoleBalancing
from rspn.tasks.environments import Environment
from rspn.tasks.every_line import best_moves
from rspn.tasks.generalisation import Generalisation
from rspn.tasks.majority import Majority
from rspn.tasks.noughts import NoughtsAndCrosses, NoughtsTally
from rspn.tasks.spirals import TwoSpirals
from rspn.tasks.t_maze import TMaze
from rspn.tasks.tidy_text import TidyText

__all__ = [
    "DoublePoleBalancing",
    "Environment",
    "Generalisation",
    "Majority",
    "NoughtsAndCrosses",
    "NoughtsTally",
    "TMaze",
    "TidyText",
    "TwoSpirals",
    "best_moves",
]

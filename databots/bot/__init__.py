"""A DataBot's nervous system: where it looks, and what it does there."""

from databots.bot.crew import Assignment, Crew, share_out
from databots.bot.ground import WINDOW, Ground, beacons, fault_beacons
from databots.bot.maze import Maze, maze_planner, situation_of
from databots.bot.nerves import Gaze, Quadrants, fovea, nervous_system
from databots.bot.planner import Planner
from databots.bot.replay import draw_replay
from databots.bot.shipped import shipped
from databots.bot.site import Cell, Region, Site, Walk

__all__ = [
    "WINDOW",
    "Assignment",
    "Cell",
    "Crew",
    "Gaze",
    "Ground",
    "Maze",
    "Planner",
    "Quadrants",
    "Region",
    "Site",
    "Walk",
    "beacons",
    "draw_replay",
    "fault_beacons",
    "fovea",
    "maze_planner",
    "nervous_system",
    "share_out",
    "shipped",
    "situation_of",
]

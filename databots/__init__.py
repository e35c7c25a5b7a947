"""Agents, built from rspn graphs, whose world is a workbook.

Names load on first use, so that `databots --help` answers without importing torch.
"""

from rspn.lazy import lazy_names

HOMES = {
    "databots.perception": ["survey"],
    "databots.novelty": ["Detector"],
    "databots.scanning": ["FindingsError", "scan"],
    "databots.finding": ["find"],
    "databots.watching": ["Watcher"],
    "databots.inventing": ["invent"],
    "databots.bot": ["Planner"],
    "databots.colony": ["Colony"],
}
__all__, __getattr__, __dir__ = lazy_names(globals(), HOMES)

"""The run folder: a trained network with its config, metrics and encodings."""

from rspn.runs.node import SavedRun
from rspn.runs.seeding import seeded
from rspn.runs.store import Run, load, save

__all__ = ["Run", "SavedRun", "load", "save", "seeded"]

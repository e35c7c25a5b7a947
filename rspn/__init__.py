"""Recurrent signal-propagation networks.

Names load on first use, so that `rspn --help` answers without importing torch.
"""

from rspn.lazy import lazy_names

_HOMES = {
    "rspn.errors": ["InputError", "NotFusable", "WiringError"],
    "rspn.graph": [
        "Bits",
        "Grid",
        "Integer",
        "Node",
        "Probabilities",
        "Signal",
        "Symbol",
        "Text",
        "Vector",
        "delayed",
        "register",
    ],
    "rspn.loops": ["scan", "state_gradients"],
    "rspn.nodes": ["Recurrent"],
    "rspn.network": ["Graph", "Network"],
    "rspn.runs": ["Run", "SavedRun", "load", "save"],
    "rspn.training": [
        "Batch",
        "EpisodeTask",
        "Live",
        "RewardTask",
        "Task",
        "outcomes",
        "reinforce",
        "train",
    ],
    "rspn.training.population": ["train_population"],
    "rspn.tabular": ["fit"],
    "rspn.cells": ["export"],
}
__all__, __getattr__, __dir__ = lazy_names(globals(), _HOMES, ["nodes"])

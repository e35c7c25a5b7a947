"""The entry point through which a saved bot's nodes and tasks reach rspn's registry."""

import importlib

import databots

# A scan never needs the task, whose imports would slow its start.
for home in (*databots.HOMES, "databots.novelty.task"):
    importlib.import_module(home)

"""The entry point through which a saved bot's nodes and tasks reach rspn's registry."""

import importlib

import databots

for home in databots.HOMES:
    importlib.import_module(home)

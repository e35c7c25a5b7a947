"""Imported by the process that `kills` forks from, so that no fork pays for a first call."""

import gc
import importlib

from rspn.training import compose

for name in ("cmaes", "rspn.cells.exporting", "rspn.cells.importing", "rspn.tasks"):
    importlib.import_module(name)
compose(["experiment=reverse", "trainer.harden=[3,9]", "trainer.learning_rate=1e-6"])
gc.freeze()  # or each fork's first collection would copy every page

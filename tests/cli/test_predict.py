import subprocess
import sys
from pathlib import Path

import pandas as pd

import rspn

SAVED = Path(__file__).parents[1] / "runs" / "format1"
QUICK = {"model": "tiny", "engine": "eager", "overrides": ["trainer.steps=2"]}
SCRIPT = """
import sys
from rspn.cli import main
for run in sys.argv[2:]:
    try:
        main(["predict", run, sys.argv[1]])
    except SystemExit as stop:
        assert not stop.code
print(*sys.modules, file=sys.stderr)
"""
SLOW = {
    *("hydra", "omegaconf", "llvmlite", "matplotlib", "tensorboard", "scipy", "sympy"),
    *("openpyxl", "xlsxwriter", "sqlalchemy", "snowballstemmer", "rich", "databots"),
    *("torch._dynamo", "rspn.training", "rspn.tasks", "rspn.cells", "rspn.engine.trace"),
}


def test_predicting_loads_nothing_that_only_training_or_export_needs(tmp_path):
    table = pd.read_csv(SAVED / "table.csv")
    table = table.assign(case=table.kind + (table.index % 6).astype(str))
    table.to_csv(file := tmp_path / "table.csv", index=False)
    rspn.fit(file, "kind", sequence="case", time="day", out=tmp_path / "sequences", **QUICK)
    runs = [SAVED / "rows", SAVED / "forecast", tmp_path / "sequences"]
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, file, *runs], capture_output=True, text=True
    )
    assert done.stdout.count("predicted_") == 3, done.stderr
    assert not SLOW & set(done.stderr.splitlines()[-1].split())

"""The hidden Model sheet: all that a run holds but its weights, so a workbook can become a run."""

import json
from typing import Any

from rspn.cells.model import Model
from rspn.cells.sheets import Sheet
from rspn.cells.weights import Block
from rspn.cells.xlsx import HIDDEN
from rspn.runs import Run, snapshot

FORMAT = 2
_CHUNK = 8000


def record_sheet(run: Run, model: Model, blocks: dict[str, Block]) -> Sheet:
    """JSON, cut into cells. Raises InputError for a network that cannot be saved."""
    network = snapshot.describe(run.net)
    tensors: dict[str, Any] = {}
    for name, tensor in snapshot.tensors_of(run.net).items():
        tensors[name] = {"shape": tensor.shape, "dtype": str(tensor.dtype).removeprefix("torch.")}
        if tensor.numel():
            tensors[name] |= blocks[model.home_of[name]]._asdict()
    config = run.config
    if run.encodings and config.get("task"):  # the rest names the user's file and unused columns
        config = {"task": {"type": config["task"]["type"]}}
    parts = {"network": network, "encodings": run.encodings, "config": config, "tensors": tensors}
    text = json.dumps({"format": FORMAT, **parts}, separators=(",", ":"))
    # Programs trim a cell's spaces, and read _x0041_ as a letter.
    text = text.replace(" ", "\\u0020").replace("_x", "\\u005fx")
    sheet = Sheet(HIDDEN)
    sheet.line("rspn import reads this description of the network. Leave it as it is.")
    for start in range(0, len(text), _CHUNK):
        sheet.line(f"|{text[start : start + _CHUNK]}")
    return sheet


def parse_record(cells: list[Any]) -> Any:
    """The record in the sheet's first column."""
    return json.loads("".join(str(cell)[1:] for cell in cells[1:] if cell))

"""What a saved detector's run offers to `rspn export`."""

from typing import Any

from databots.novelty.detector import TASK, Detector
from rspn import Run, Task, register


@register(TASK)
class NoveltyTask(Task):
    @staticmethod
    def sheet_columns(run: Run) -> Any:
        from databots.novelty.sheet import BotColumns  # a scan need not load the formula writer

        return BotColumns(Detector.load(run))

"""Autoencoders that learn a table's ordinary rows and mark the rest."""

from databots.novelty.detector import Detector
from databots.novelty.examination import Examination, OddCell
from databots.novelty.stream import StreamDetector
from databots.novelty.task import NoveltyTask

__all__ = ["Detector", "Examination", "NoveltyTask", "OddCell", "StreamDetector"]

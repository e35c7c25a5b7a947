"""Autoencoders that learn a table's ordinary rows and mark the rest."""

from databots.novelty import retired  # noqa: F401  (registers its nodes)
from databots.novelty.detector import Detector
from databots.novelty.examination import Examination, OddCell
from databots.novelty.stream import StreamDetector

__all__ = ["Detector", "Examination", "OddCell", "StreamDetector"]

"""Scanning a source's tables for what is odd, and reporting it."""

from databots.scanning.exploring import explore, scan
from databots.scanning.findings import Fault, Finding, Placed, TableScan
from databots.scanning.outputs import Outputs
from databots.scanning.result import Scan
from databots.scanning.sources import open_source
from databots.scanning.summary import summary

__all__ = [
    "Fault",
    "Finding",
    "Outputs",
    "Placed",
    "Scan",
    "TableScan",
    "explore",
    "open_source",
    "scan",
    "summary",
]

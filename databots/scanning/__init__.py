"""Scanning a source's tables for what is odd, and reporting it."""

from databots.scanning.exploring import explore, scan
from databots.scanning.findings import Fault, Finding, Placed, TableScan
from databots.scanning.reporting.outputs import FindingsError, Outputs
from databots.scanning.reporting.summary import printable, shown, summary
from databots.scanning.result import Scan
from databots.scanning.sources import open_source

__all__ = [
    "Fault",
    "Finding",
    "FindingsError",
    "Outputs",
    "Placed",
    "Scan",
    "TableScan",
    "explore",
    "open_source",
    "printable",
    "scan",
    "shown",
    "summary",
]

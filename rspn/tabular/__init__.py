"""Learning from a user's table: rows, forecasts and whole sequences."""

from rspn.tabular.fitting import fit
from rspn.tabular.task import TableTask

__all__ = ["TableTask", "fit"]

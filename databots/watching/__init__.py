"""Following a stream of rows, learning as it passes, and reporting each odd event once."""

from databots.watching.alert import Alert, Cell
from databots.watching.following import Request, follow
from databots.watching.predictor import predictor_graph
from databots.watching.watcher import Watcher

__all__ = ["Alert", "Cell", "Request", "Watcher", "follow", "predictor_graph"]

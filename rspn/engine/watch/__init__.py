"""Noticing changes to the Python values that a trace has frozen.

An `Observer` follows a step line by line, and its `Survey` notes each value that those lines can
read. A `Guard` compiles the notes into one function, which a `Watch` runs at every call. A step
that reaches something which cannot be checked is refused.
"""

from rspn.engine.watch.guard import Guard, Watch
from rspn.engine.watch.hooks import has_hooks
from rspn.engine.watch.observer import Observer, observed
from rspn.engine.watch.survey import Survey

__all__ = ["Guard", "Observer", "Survey", "Watch", "has_hooks", "observed"]

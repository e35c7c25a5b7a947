"""From a history as people keep it to one row for each step of a clock.

a table ─▶ across ─▶ notation ─▶ steps, opening ─▶ timeline
           one row   one column   the Clock         one row a step
           a value   of dates
"""

from rspn.tables.time.clock import Clock
from rspn.tables.time.timeline import Timeline, numbered

__all__ = ["Clock", "Timeline", "numbered"]

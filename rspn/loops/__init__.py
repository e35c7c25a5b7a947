"""Any time loop written in PyTorch, on the engine that runs graphs."""

from rspn.loops.gradients import state_gradients
from rspn.loops.scanning import scan

__all__ = ["scan", "state_gradients"]

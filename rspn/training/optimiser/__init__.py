"""How gradients change weights, and at what rate."""

from rspn.training.optimiser.built_in import Optimiser

__all__ = ["Optimiser"]

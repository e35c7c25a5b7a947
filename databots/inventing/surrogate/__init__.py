"""The critics: a Gaussian process for each result."""

from databots.inventing.surrogate.critic import VIEWS, Critic
from databots.inventing.surrogate.ensemble import Surrogate

__all__ = ["VIEWS", "Critic", "Surrogate"]

"""The Creativity Machine for one table, and the batch that is picked from its ideas."""

from databots.inventing.search.proposing import Proposal, propose
from databots.inventing.search.saving import save_machine

__all__ = ["Proposal", "propose", "save_machine"]

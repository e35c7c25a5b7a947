"""`python -m databots.colony.rebuild [NAME...]` trains the networks that every bot starts with."""

import sys

from databots.bot.shipped import UNTRAINED
from databots.pretraining.bot import rebuild

if __name__ == "__main__":
    for name in sys.argv[1:] or UNTRAINED:
        rebuild(name)

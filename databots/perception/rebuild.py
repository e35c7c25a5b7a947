"""Train the where and what nets on generated sheets: python -m databots.perception.rebuild"""

from databots.perception.nets import WEIGHTS
from databots.pretraining.command import run_command
from databots.pretraining.perception import rebuild

if __name__ == "__main__":
    run_command(rebuild, WEIGHTS, __doc__)

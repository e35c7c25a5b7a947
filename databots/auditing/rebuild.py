"""Train the auditor's nets on generated workbooks: python -m databots.auditing.rebuild"""

from databots.auditing.nets import WEIGHTS
from databots.pretraining.auditing import rebuild
from databots.pretraining.command import run_command

if __name__ == "__main__":
    run_command(rebuild, WEIGHTS, __doc__)

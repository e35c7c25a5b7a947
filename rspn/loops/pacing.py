"""Keeping a value that changes at every call from costing a compile at every call."""

from rspn.engine.watch import guard, paths
from rspn.errors import NotFusable
from rspn.loops.fusion import Fusion
from rspn.loops.rehearsal import Rehearsal

FEW_CALLS = 2
FREE_CHANGES = 4
"""Kernels in a row that may serve only a few calls each, before `auto` holds off."""
LONGEST_PAUSE = 512


class Pacing:
    """After each further change it waits four times as many calls, in case the value settles."""

    def __init__(self) -> None:
        self._latest: Fusion | None = None
        self._changes = self._pause = 0
        self._reason = ""

    def check(self) -> None:
        """Raises NotFusable if this call should not make a kernel."""
        if self._pause:
            self._pause -= 1
            raise NotFusable(self._reason)

    def count(self, plan: Fusion, rehearsal: Rehearsal) -> None:
        latest, self._latest = self._latest, plan
        self._reason = _difference(latest, plan, rehearsal) if latest else ""
        is_wasted = self._reason and latest and latest.calls <= FEW_CALLS
        self._changes = self._changes + 1 if is_wasted else 0
        if self._changes >= FREE_CHANGES:
            self._pause = min(LONGEST_PAUSE, 4 ** (self._changes - FREE_CHANGES + 2))


def _difference(old: Fusion, new: Fusion, rehearsal: Rehearsal) -> str:
    """What has changed, unless the two are simply other steps."""
    differing = [
        test
        for key, test in new.guard.tests.items()
        if test.condition not in (guard.LACKS, guard.ONLY)
        if old.guard.tests.get(key, test).constants != test.constants
        if not paths.is_within(test.path, new.guard.holes)
    ]
    if any(test.condition in (guard.TYPE, guard.IS) for test in differing):
        return ""
    if differing:
        name = rehearsal.survey.describe(differing[0].path)
        return f"{name} keeps changing. Hold it in a tensor of floats."
    if [p.shape[1:] for p in old.layout.parts.context] != [
        p.shape[1:] for p in new.layout.parts.context
    ]:
        return "The shape of its context keeps changing, and padding would change the answer."
    return "The size of its batch keeps changing, and it mixes samples." * new.layout.is_whole

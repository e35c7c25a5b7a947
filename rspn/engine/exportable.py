"""What every exported form of a step asks of it, since none can fall back to eager."""

from rspn.engine.circuit import Circuit, Named
from rspn.engine.program import Program
from rspn.errors import InputError, NotFusable

_LONG = 8
"""A memory grows if a sequence this many times as long needs a larger one."""


def check_exportable(program: Program) -> None:
    if program.noise:
        raise NotFusable("A step draws random numbers in eval mode, so it cannot be exported.")
    for check in program.checks:
        if check.kind == "branch":
            raise NotFusable(f"{check.message} An export would hold only one way through it.")


def memory_grows(circuit: Circuit, start: Named, steps: int) -> bool:
    """Whether a longer sequence would need a larger state than `start`, which holds `steps`."""
    try:
        roomier = circuit.make_room(start, _LONG * max(steps, 16))
    except InputError:
        return True
    return any(roomier[name].shape != part.shape for name, part in start.items())

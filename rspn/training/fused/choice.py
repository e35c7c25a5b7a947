"""Whether a network's updates should run in the driver."""

from rspn.engine.fused import Fused
from rspn.engine.internals import gradient_hooks
from rspn.engine.job import Job
from rspn.engine.kernel.calls import runs_uncompiled
from rspn.engine.runner import Runner
from rspn.engine.stage import LARGEST_AUTO
from rspn.engine.watch import has_hooks
from rspn.errors import NotFusable
from rspn.graph import Symbol
from rspn.network import Network

OWN_LOOP_WEIGHTS = 1_000_000
"""Up to here, what the driver saves outweighs any lead of PyTorch's own LSTM."""
LOOK_UP_WORK = 100_000_000
"""A kernel looks a symbol up by a product with the whole table. This much of that takes as long
as all the Python in an update."""


def whole_kernel(net: Network, job: Job) -> Fused:
    """The whole graph as one kernel. Raises NotFusable if plain calls are right, or quicker."""
    whole = net._runner.whole
    if net.engine == "eager" or runs_uncompiled():
        raise NotFusable("Kernels are turned off.")
    if obstacle := job.obstacle() or job.is_captured():
        raise NotFusable(f"No kernel runs here: {obstacle}.")
    hooked = any(any(gradient_hooks(weight)) for weight in net.parameters())
    if hooked or has_hooks(net) or "forward" in vars(net):
        raise NotFusable("The network or one of its weights has a hook.")
    if whole.is_two_way:
        raise NotFusable("A node reads its sequence in both directions.")
    if net.engine == "auto" and _plain_calls_are_quicker(net._runner, job):
        raise NotFusable("PyTorch is quicker at this size.")
    return whole.fused


def _plain_calls_are_quicker(runner: Runner, job: Job) -> bool:
    whole, signals = runner.whole, runner.wiring.signals
    tables = sum(
        stage.weights
        for stage in runner.stages
        if not stage.is_light()
        and any(isinstance(signals[n], Symbol) for n in stage.circuit.inputs)
    )
    return (
        whole.weights > LARGEST_AUTO
        or not whole.is_narrow
        or (whole.weights > OWN_LOOP_WEIGHTS and whole.prefers_own_loop(job, may_fuse=True))
        or (2 * tables > whole.weights and tables * job.batch * job.steps > LOOK_UP_WORK)
    )

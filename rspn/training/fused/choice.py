"""Whether a network's updates should run in the driver."""

from rspn.engine.fused import Fused
from rspn.engine.job import Job
from rspn.engine.kernel.calls import runs_uncompiled
from rspn.engine.stage import LARGEST_AUTO
from rspn.engine.watch import has_hooks
from rspn.errors import NotFusable
from rspn.network import Network


def whole_kernel(net: Network, job: Job) -> Fused:
    """The whole graph as one kernel. Raises NotFusable if plain calls are right, or quicker."""
    whole = net._runner.whole
    if net.engine == "eager" or runs_uncompiled():
        raise NotFusable("Kernels are turned off.")
    if obstacle := job.obstacle() or job.is_captured():
        raise NotFusable(f"No kernel runs here: {obstacle}.")
    hooked = any(w._backward_hooks or w._post_accumulate_grad_hooks for w in net.parameters())
    if hooked or has_hooks(net) or "forward" in vars(net):
        raise NotFusable("The network or one of its weights has a hook.")
    is_large = whole.weights > LARGEST_AUTO or whole.prefers_own_loop(job, may_fuse=True)
    if net.engine == "auto" and is_large:
        raise NotFusable("PyTorch is quicker at this size.")
    return whole.fused

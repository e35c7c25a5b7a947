"""Watching PyTorch run, and writing what it does into a Program."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch._decomp import _core_aten_decompositions_post_autograd as core_decompositions
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from rspn.engine.circuit import running_nodes
from rspn.engine.lowering import RULES, Term, Writer
from rspn.engine.lowering.arithmetic import check_integers, truncated
from rspn.engine.lowering.sampling import is_random, sampled
from rspn.engine.lowering.substitutes import SUBSTITUTES
from rspn.engine.program import ZERO, Check, Draw, Program, View
from rspn.errors import NotFusable

# These only move numbers about, or fill with zeros, so running one on ids gives its View.
MOVES = frozenset(
    [
        "cat",
        "stack",
        "clone",
        "flip",
        "roll",
        "repeat",
        "tril",
        "triu",
        "constant_pad_nd",
        "slice_backward",
        "select_backward",
        "slice_scatter",
        "select_scatter",
        "diagonal_backward",
        "diag_embed",
        "reflection_pad1d",
        "reflection_pad2d",
        "replication_pad1d",
        "replication_pad2d",
        "im2col",
    ]
)
# These read only the shape of their argument.
FACTORIES = frozenset(
    [
        "zeros_like",
        "ones_like",
        "full_like",
        "empty_like",
        "new_zeros",
        "new_ones",
        "new_full",
        "new_empty",
        "new_empty_strided",
    ]
)
ESCAPES = frozenset(["tolist", "numpy", "__array__", "__dlpack__", "__repr__", "__format__"])
BRANCH = "Python reads a tensor's value, as a branch does"


class Recorder(TorchDispatchMode):
    """Shadows the storage of each traced tensor with ids, so views and in-place writes just work.

    Tensors that depend on nothing traced are constants.
    """

    def __init__(self, program: Program, dtype: torch.dtype) -> None:
        super().__init__()
        self.writer, self.dtype = Writer(program), dtype
        self._shadows: dict[int, tuple[torch.Tensor, View]] = {}
        self._made: dict[int, torch.Tensor] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the default imports torch._dynamo, which takes seconds

    def is_traced(self, tensor: torch.Tensor) -> bool:
        return _storage(tensor) in self._shadows

    def bind(self, tensor: torch.Tensor, ids: View) -> None:
        if not tensor.numel():
            return
        if not self.is_traced(tensor):
            size = tensor.untyped_storage().nbytes() // tensor.element_size()
            # Holding the tensor keeps its address from being used again.
            self._shadows[_storage(tensor)] = (tensor, np.full(size, ZERO))
        self._window(tensor)[...] = ids

    def term(self, tensor: torch.Tensor) -> Term:
        if tensor.is_complex():
            raise refusal("the generator lacks complex numbers")
        whole = not tensor.is_floating_point() and tensor.dtype != torch.bool
        if self.is_traced(tensor):
            return Term(self.writer, self._window(tensor).copy(), whole=whole)
        self._check_constant(tensor)
        with torch._C._DisableTorchDispatch():
            known = tensor.detach().clone().numpy()
        return Term(self.writer, self.writer.program.constant(known), known, whole)

    @contextmanager
    def guarded(self, condition: torch.Tensor) -> Iterator[None]:
        """Mark the values made inside as needed only where `condition` holds."""
        writer, outer = self.writer, (self.writer.guard, self.writer.condition)
        holds = self.term(condition)[0]  # a Program is of one sample
        if writer.condition is not None:
            writer.guard = None
            holds = writer.condition.where(holds, 0)
        writer.condition = holds
        # A gradient reads the branch's values for every sample, so none may be skipped.
        writer.guard = None if torch.is_grad_enabled() else int(holds.ids)
        try:
            yield
        finally:
            writer.guard, writer.condition = outer

    def _window(self, tensor: torch.Tensor) -> View:
        ids = self._shadows[_storage(tensor)][1][tensor.storage_offset() :]
        strides = [stride * ids.itemsize for stride in tensor.stride()]
        return np.lib.stride_tricks.as_strided(ids, tuple(tensor.shape), strides)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.overloadpacket.__name__
        if is_random(func):
            return self._sampled(func, args, kwargs)
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        aliases = func.is_view or torch.Tag.inplace_view in func.tags or name == "_unsafe_view"
        if func is torch.ops.aten.view.dtype or "out" in kwargs or func.namespace != "aten":
            raise refusal(f"the generator lacks {func}")
        if aliases and func._can_decompose():  # such as `to` and `reshape`, which may copy
            with self:
                return func.decompose(*args, **kwargs)
        if aliases:
            return func(*args, **kwargs)
        if name in FACTORIES or not any(map(self.is_traced, tensors)):
            return self._constant(func, args, kwargs, [] if name in FACTORIES else tensors)
        if name in ("_local_scalar_dense", "equal", "is_nonzero"):
            raise refusal(BRANCH)
        if name == "_assert_async":
            message = f"A step's assertion fails: {args[1] if args[1:] else 'it gives no reason'}."
            return self.writer.forbid(self.term(args[0]).equals(0), Check(message, "error"))
        in_place = name.endswith("_") and not name.endswith("__")
        name = name.removesuffix("_") if in_place else name
        if name not in RULES and name not in MOVES and name not in _CONVERSIONS:
            return self._decomposed(func, name, args, kwargs, in_place)
        lowered = self._lowered(func, name, args, kwargs)
        if in_place and not self.is_traced(args[0]):
            self._start_shadowing(args[0])
        result = func(*args, **kwargs)
        for tensor, term in zip(tree_leaves(result), tree_leaves(lowered), strict=True):
            if tensor is not None:
                self.bind(tensor, self._converted(term, tensor, name, tensors).ids)
        return result

    def _sampled(self, func: Any, args: Any, kwargs: Any) -> Any:
        if self.writer.program.gradient is not None:
            raise refusal(f"it draws random numbers ({func})")
        try:
            with self:
                return sampled(func, self._uniform, args, kwargs)
        except NotFusable as error:
            raise refusal(str(error)) from None

    def _uniform(self, shape: Sequence[int]) -> torch.Tensor:
        tensor, program = torch.full(tuple(shape), 0.4, dtype=self.dtype), self.writer.program
        if math.prod(shape):
            first = sum(draw.value.size for draw in program.noise)
            program.noise.append(Draw(program.add("noise", tuple(shape)), first))
            self.bind(tensor, program.noise[-1].value.view)
        return tensor

    def _constant(self, func: Any, args: Any, kwargs: Any, read: list[torch.Tensor]) -> Any:
        for tensor in read:
            self._check_constant(tensor)
        result = func(*args, **kwargs)
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor):
                self._made[_storage(tensor)] = tensor
                if "empty" in func.__name__:  # leftover bytes would make each trace differ
                    tensor.zero_()
        return result

    def _check_constant(self, tensor: torch.Tensor) -> None:
        if tensor.requires_grad and tensor.numel() and _storage(tensor) not in self._made:
            raise refusal("it uses a tensor that needs a gradient but is not the node's parameter")

    def _start_shadowing(self, tensor: torch.Tensor) -> None:
        if tensor.numel() and _storage(tensor) not in self._made:
            raise refusal("it writes to a tensor that outlives the step")
        size = tensor.untyped_storage().nbytes() // tensor.element_size()
        whole = tensor.detach().as_strided((size,), (1,), 0)
        self.bind(whole, self.term(whole).ids)

    def _decomposed(self, func: Any, name: str, args: Any, kwargs: Any, in_place: bool) -> Any:
        if in_place and hasattr(torch.ops.aten, name):
            with self:
                return args[0].copy_(getattr(torch.ops.aten, name)(*args, **kwargs))
        with self:
            result = core_decompositions().get(func, func.decompose)(*args, **kwargs)
        if result is NotImplemented:
            raise refusal(f"the generator lacks {func}")
        return result

    def _lowered(self, func: Any, name: str, args: Any, kwargs: Any) -> Any:
        if name in MOVES:
            if name == "constant_pad_nd" and len(args) > 2:
                args = (*args[:2], int(self.writer.program.constant(args[2])))
            as_ids = tree_map_only(torch.Tensor, self._id_tensor, (args, kwargs))
            with torch._C._DisableTorchDispatch():
                return Term(self.writer, func(*as_ids[0], **as_ids[1]).long().numpy())
        args, kwargs = tree_map_only(torch.Tensor, self.term, (args, kwargs))
        if name in _CONVERSIONS:
            return self.writer.term(_CONVERSIONS[name](*args))
        try:
            check_integers(name, tree_leaves((args, kwargs)), self.dtype)
            return RULES[name](*args, **kwargs)
        except NotFusable as error:
            raise refusal(str(error)) from None

    def _id_tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(self.term(tensor).ids.astype(np.float64))

    def _converted(
        self, term: Term, result: torch.Tensor, name: str, read: list[torch.Tensor]
    ) -> Term:
        """Give `term` the meaning of the result's dtype."""
        source = read[-1].dtype
        floats = source.is_floating_point and result.is_floating_point()
        if floats and result.dtype != self.dtype and result.ndim:
            raise refusal(f"it computes in {result.dtype}, and the network is {self.dtype}")
        if result.dtype in (torch.uint8, torch.int8, torch.int16) and source != torch.bool:
            raise refusal(f"the generator lacks {result.dtype}")
        if result.dtype == torch.bool:
            counts = name in ("add", "sum") or (name in _CONVERSIONS and source != torch.bool)
            return term.where(1, 0) if counts else term
        if name in _CONVERSIONS and source.is_floating_point and not result.is_floating_point():
            return truncated(term)
        return term


_CONVERSIONS: dict[str, Callable[..., Any]] = {
    "_to_copy": lambda x: x,
    "copy": lambda x, source, *_: source,
    "fill": lambda x, number: number,
    "zero": lambda x: 0,
}


class EscapeWatch(TorchFunctionMode):
    """Catches the ways of reading a tensor's numbers that do not pass through the dispatcher."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ESCAPES and self.recorder.is_traced(args[0]):
            raise refusal(BRANCH)
        return SUBSTITUTES.get(func, func)(*args, **(kwargs or {}))


def refusal(reason: str) -> NotFusable:
    if " cannot be traced: " in reason:  # one operation was written in terms of another
        return NotFusable(reason)
    path = ".".join(running_nodes.get())
    return NotFusable(
        f"{f'The step of {path!r}' if path else 'The gradient'} cannot be traced: {reason}."
    )


def _storage(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr() if tensor.numel() else -1

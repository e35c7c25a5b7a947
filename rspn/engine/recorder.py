"""Watching PyTorch run, and writing what it does into a Program."""

import inspect
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rspn.engine.branches import FOLDS, READS_A_VALUE, Branches
from rspn.engine.circuit import running_nodes
from rspn.engine.internals import (
    DispatchMode,
    arguments_of,
    can_decompose,
    core_decompositions,
    decompositions,
    no_dispatch,
    pytree,
)
from rspn.engine.lowering import RULES, Term, Writer, complexes
from rspn.engine.lowering.complexes import COMPLEX_RULES, Complex, as_complex
from rspn.engine.lowering.compositions import COMPOSITIONS
from rspn.engine.lowering.dtypes import CONVERSIONS, check_integers, converted, is_whole
from rspn.engine.lowering.moves import MOVES, moved
from rspn.engine.lowering.products import Sparse
from rspn.engine.lowering.sampling import is_random, sampled
from rspn.engine.program import Check, Draw, Program, View
from rspn.engine.shadows import Shadows, storage_of
from rspn.engine.substitutes import Substituting
from rspn.errors import NotFusable

# These read only the shape of their argument.
FACTORIES = frozenset(
    [
        *("zeros_like", "ones_like", "full_like", "empty_like"),
        *("new_zeros", "new_ones", "new_full", "new_empty", "new_empty_strided"),
    ]
)
ESCAPES = frozenset(["tolist", "numpy", "__array__", "__dlpack__", "__repr__", "__format__"])


class Recorder(DispatchMode):
    """Runs each operation, and writes it into the Program if it reads a traced tensor.

    Tensors that depend on nothing traced are constants.
    """

    def __init__(self, program: Program, dtype: torch.dtype) -> None:
        super().__init__()
        self.writer, self.dtype = Writer(program), dtype
        self._shadows, self._branches = Shadows(), Branches(program)
        self._made: dict[int, Tensor] = {}
        self._decomposing: list[Any] = []

    def is_traced(self, tensor: Tensor) -> bool:
        return tensor in self._shadows

    def bind(self, tensor: Tensor, ids: View) -> None:
        """Say which numbers a tensor holds. A complex one has them as `view_as_real` does."""
        if tensor.numel():
            self._shadows[tensor] = self._signed(tensor, ids)

    def term(self, tensor: Tensor) -> Term:
        """The numbers that a tensor holds, as `bind` takes them."""
        whole = is_whole(tensor.dtype)
        if self.is_traced(tensor):
            return Term(
                self.writer, self._signed(tensor, self._shadows[tensor].copy()), None, whole
            )
        self._check_constant(tensor)
        constant = self.writer.program.constant
        with no_dispatch():
            dense = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach().to_dense())
            known = (torch.view_as_real(dense) if dense.is_complex() else dense).numpy()
        if tensor.layout == torch.strided:
            return Term(self.writer, constant(known), known, whole)
        ids = constant(np.zeros(known.shape))
        ids[known != 0] = constant(known[known != 0])
        return Sparse(self.writer, ids, None, whole)

    def _signed(self, tensor: Tensor, ids: View) -> View:
        """To or from what the storage holds, for a view that conjugates or negates it lazily."""
        if tensor.is_neg():
            ids = (0 - Term(self.writer, ids)).ids
        if tensor.is_conj():
            ids = np.stack([ids[..., 0], (0 - Term(self.writer, ids[..., 1])).ids], -1)
        return ids

    def _operand(self, tensor: Tensor) -> Term | Complex:
        term = self.term(tensor)
        return Complex(term[..., 0], term[..., 1]) if tensor.is_complex() else term

    @contextmanager
    def guarded(self, condition: Tensor) -> Iterator[None]:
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

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return self._run(func, args, kwargs or {})
        except NotFusable as error:
            raise refusal(str(error)) from None

    def _run(self, func: Any, args: Any, kwargs: Any) -> Any:
        name = func.overloadpacket.__name__
        if is_random(func):
            with self:
                return sampled(func, self._uniform, args, kwargs)
        tensors = [t for t in pytree.tree_leaves((args, kwargs)) if isinstance(t, Tensor)]
        if func is torch.ops.aten.view.dtype or func.namespace not in ("aten", "prims"):
            raise NotFusable(f"the generator lacks {func}")
        if func.namespace == "prims":
            with self:
                return func.prim_impl(*args, **kwargs)
        if func.is_view or torch.Tag.inplace_view in func.tags or name == "_unsafe_view":
            if not can_decompose(func):
                return func(*args, **kwargs)
            with self:  # such as `to` and `reshape`, which may copy
                return func.decompose(*args, **kwargs)
        if any(argument.is_out for argument in arguments_of(func)):
            return self._written_out(func, args, kwargs)
        if name == "zeros_like" and self._is_gradient(args[0]):
            with self:  # as from floor: to autograd, a gradient of 0 is not the same as none
                return args[0].where(torch.tensor(False), 0).to(kwargs.get("dtype"))
        if name in FACTORIES or not any(map(self.is_traced, tensors)):
            return self._constant(func, args, kwargs, [] if name in FACTORIES else tensors)
        if name == "_local_scalar_dense":
            return self._read(args[0])
        if name == "_assert_async":
            message = f"A step's assertion fails: {args[1] if args[1:] else 'it gives no reason'}."
            return self.writer.forbid(self.term(args[0]).equals(0), Check(message, "error"))
        return self._recorded(func, name, args, kwargs, tensors)

    def _recorded(self, func: Any, name: str, args: Any, kwargs: Any, read: list[Tensor]) -> Any:
        in_place = name.endswith("_") and not name.endswith("__")
        name = name.removesuffix("_") if in_place else name
        is_complex = name in ("complex", "polar") or any(
            isinstance(leaf, complex) or (isinstance(leaf, Tensor) and leaf.is_complex())
            for leaf in pytree.tree_leaves((args, kwargs))
        )
        rules = COMPLEX_RULES if is_complex else RULES
        if name not in rules and name not in MOVES and name not in CONVERSIONS:
            return self._decomposed(func, name, args, kwargs, in_place)
        operands, options = pytree.tree_map_only(Tensor, self._operand, (args, kwargs))
        if name in MOVES:
            lowered = moved(self.writer, func, operands, options)
        elif name in CONVERSIONS:
            lowered = CONVERSIONS[name](*operands)
        elif is_complex:
            lowered = complexes.lowered(name, operands, options)
        else:
            check_integers(name, operands, options, self.dtype)
            lowered = RULES[name](*operands, **options)
        if in_place and not self.is_traced(args[0]):
            self._start_shadowing(args[0])
        result = func(*args, **kwargs)
        for tensor, found in zip(
            pytree.tree_leaves(result), pytree.tree_leaves(lowered), strict=True
        ):
            if tensor is not None:
                self.bind(tensor, self._as_held(found, tensor, name, read).ids)
        if name in FOLDS:
            self._branches.note_fold(name, operands[0], self.term(result))
        return result

    def _as_held(self, found: Any, result: Tensor, name: str, read: list[Tensor]) -> Term:
        if result.layout != torch.strided:
            raise NotFusable(f"{name} gives a sparse tensor, and only constant ones fuse")
        if result.is_complex():
            found = as_complex(self.writer, found).pairs()
        elif isinstance(found, Complex):
            found = abs(found) if result.dtype == torch.bool else found.real
        if name in MOVES and all(tensor.dtype == result.dtype for tensor in read):
            return found
        return converted(self.writer.term(found), name, result, read, self.dtype)

    def _is_gradient(self, tensor: Tensor) -> bool:
        program = self.writer.program
        if program.gradient is None or not self.is_traced(tensor):
            return False
        seeds = [value.view for value in program.values if value.op == "seed"]
        return bool(program.reached_from(seeds)[self._shadows[tensor]].any())

    def _read(self, tensor: Tensor) -> Any:
        if tensor.is_complex():
            raise NotFusable(READS_A_VALUE)
        return self._branches.assume(self.term(tensor), tensor.item(), tensor.requires_grad)

    def _uniform(self, shape: Sequence[int]) -> Tensor:
        tensor, program = torch.full(tuple(shape), 0.4, dtype=self.dtype), self.writer.program
        if program.gradient is not None:
            raise NotFusable("it draws random numbers")
        if math.prod(shape):
            first = sum(draw.value.size for draw in program.noise)
            program.noise.append(Draw(program.add("noise", tuple(shape)), first))
            self.bind(tensor, program.noise[-1].value.view)
        return tensor

    def _constant(self, func: Any, args: Any, kwargs: Any, read: list[Tensor]) -> Any:
        for tensor in read:
            self._check_constant(tensor)
        result = func(*args, **kwargs)
        for tensor in pytree.tree_leaves(result):
            if isinstance(tensor, Tensor) and storage_of(tensor) >= 0:
                self._made[storage_of(tensor)] = tensor
                if "empty" in func.__name__:  # leftover bytes would make each trace differ
                    tensor.zero_()
        return result

    def _check_constant(self, tensor: Tensor) -> None:
        if tensor.requires_grad and tensor.numel() and storage_of(tensor) not in self._made:
            raise refusal("it uses a tensor that needs a gradient but is not the node's parameter")

    def _start_shadowing(self, tensor: Tensor) -> None:
        if tensor.numel() and storage_of(tensor) not in self._made:
            raise NotFusable("it writes to a tensor that outlives the step")
        size = tensor.untyped_storage().nbytes() // tensor.element_size()
        whole = tensor.detach().as_strided((size,), (1,), 0)
        self.bind(whole, self.term(whole).ids)

    def _written_out(self, func: Any, args: Any, kwargs: Any) -> Tensor:
        target = kwargs.get("out")
        with self:
            others = {key: value for key, value in kwargs.items() if key != "out"}
            result = None if target is None else func.overloadpacket(*args, **others)
            if result is None or result.shape != target.shape:
                raise NotFusable(f"the generator lacks {func}")
            return target.copy_(result)

    def _decomposed(self, func: Any, name: str, args: Any, kwargs: Any, in_place: bool) -> Any:
        """By a form of our own, or PyTorch's. One that leads back to itself is no use."""
        if in_place and hasattr(torch.ops.aten, name):
            with self:
                return args[0].copy_(getattr(torch.ops.aten, name)(*args, **kwargs))
        form = COMPOSITIONS.get(name) or core_decompositions().get(func)
        form = form or (func.decompose if can_decompose(func) else decompositions(func))
        if form is None or self._decomposing.count(func) > 1:
            raise NotFusable(f"the generator lacks {func}")
        if any(word in name for word in ("_loss", "cross_entropy", "log_sigmoid")):
            form = inspect.unwrap(form)  # the wrappers only promote types, and import SymPy for it
        self._decomposing.append(func)
        try:
            with self:
                result = form(*args, **kwargs)
        finally:
            self._decomposing.pop()
        if result is NotImplemented:
            raise NotFusable(f"the generator lacks {func}")
        return result


class EscapeWatch(Substituting):
    """Catches the ways of reading a tensor's numbers that do not pass through the dispatcher."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(checks=True)
        self.recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ESCAPES and self.recorder.is_traced(args[0]):
            raise refusal(READS_A_VALUE)
        if func == Tensor.grad.__get__:  # type: ignore[union-attr]
            raise refusal("it reads a tensor's grad")
        return super().__torch_function__(func, types, args, kwargs)


def refusal(reason: str) -> NotFusable:
    if " cannot be traced: " in reason:  # one operation was written in terms of another
        return NotFusable(reason)
    path = ".".join(running_nodes.get())
    return NotFusable(
        f"{f'The step of {path!r}' if path else 'The gradient'} cannot be traced: {reason}."
    )

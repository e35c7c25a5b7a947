"""Every private name of PyTorch that rspn uses. `make lint` keeps them out of other modules.

Each is tried once. One that is missing or fails gives way to a stand-in, which is enough for the
eager engine. Unless it was only a short cut, `obstacle` then says why no kernel can run.

Only a Module's own tables, such as `_parameters` and `_forward_hooks`, are read elsewhere.
"""

import functools
import logging
import operator
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn.utils import parametrize

from rspn.errors import NotFusable

log = logging.getLogger("rspn")

_faults: list[str] = []


@functools.cache
def obstacle() -> str:
    """Why this PyTorch runs no kernel, or nothing. The first answer is also logged."""
    if not _faults:
        return ""
    log.warning("Every loop runs eagerly. PyTorch %s differs: %s.", torch.__version__, _faults[0])
    return f"on PyTorch {torch.__version__}, which differs: {_faults[0]}"


def _private(
    wanted: Any, trial: Callable[[Any], Any] = id, instead: Any = None, is_needed: bool = True
) -> Any:
    """`wanted` is a function, or a name as `module:attribute`. The default stand-in refuses."""
    try:
        found = pkgutil.resolve_name(wanted) if isinstance(wanted, str) else wanted
        with torch.inference_mode(False):
            trial(found)
        return found
    except Exception as error:
        fault = f"{getattr(wanted, '__name__', wanted)} gives {error!r}"
    if is_needed:
        _faults.append(fault)

    def refuse(*_: Any, **__: Any) -> None:
        raise NotFusable(f"No step can be traced. PyTorch {torch.__version__} differs: {fault}.")

    return instead or type("Absent", (), {"__init__": refuse})


def _one() -> Tensor:
    return torch.ones(1, device="cpu")


def _on_a_tensor(function: Any) -> None:
    function(_one())


def _entered(context: Any) -> None:
    with context():
        pass


# Short cuts, each with a public way that is slower


def _foreach(name: str, other: Callable[[], Any]) -> Any:
    def in_turn(tensors: Sequence[Tensor], others: Any) -> None:
        for index, tensor in enumerate(tensors):
            getattr(tensor, name)(others[index] if isinstance(others, list) else others)

    return _private(f"torch:_foreach_{name}", lambda f: f([_one()], other()), in_turn, False)


def _public_backward(
    ends: Any, seeds: Any, keep: bool, create: bool, leaves: Any, _: bool, accumulate_grad: bool
) -> Any:
    if accumulate_grad:
        torch.autograd.backward(ends, seeds, keep, create)
        return ()
    return torch.autograd.grad(ends, leaves, seeds, keep, create, allow_unused=True)


@functools.cache
def backward_engine() -> Any:
    """Autograd without the check of shapes, which imports SymPy and so takes half a second.

    It is tried at first use, since on a GPU autograd starts threads that a fork would lose.
    """

    def trial(run: Any) -> None:
        leaves = (_one().requires_grad_(),)
        run(leaves, (_one(),), True, False, leaves, True, accumulate_grad=False)

    return _private("torch.autograd.graph:_engine_run_backward", trial, _public_backward, False)


def _likeness(tensors: Sequence[Tensor]) -> Callable[..., bool]:
    guards: Any = torch._C._dynamo.guards  # its type stubs are wrong
    return guards.TensorGuards(
        *tensors,
        dynamic_dims_sizes=[list(tensor.shape) for tensor in tensors],
        dynamic_dims_strides=[[None] * tensor.ndim for tensor in tensors],
    ).check


copy_each = _foreach("copy_", lambda: [_one()])
add_to_each, scale_each = _foreach("add_", lambda: 1), _foreach("mul_", lambda: 1.0)
likeness = _private(_likeness, lambda f: f([_one()])(_one()), lambda _: lambda *_: False, False)
"""A test of whether other tensors are like these: in class, dtype, device, sizes and need of a
gradient, and in the dispatcher's modes (inference, autocast, tracing and torch.func)."""
sparse_parts = _private(
    lambda sparse: (sparse._indices(), sparse._values()),
    lambda parts: parts(_one().to_sparse()),
    lambda sparse: (sparse.coalesce().indices(), sparse.coalesce().values()),
    is_needed=False,
)
base_of = _private("torch:Tensor._base.__get__", _on_a_tensor, lambda tensor: tensor, False)
"""None only for a tensor that is known not to be a view."""
extension_file = _private("torch._C:__file__", instead="unknown", is_needed=False)


# What eager loops use too


def _mapped(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _mapped(function, tree[key], *(o[key] for o in others)) for key in tree}
    if isinstance(tree, list | tuple):
        parts = [_mapped(function, *alike) for alike in zip(tree, *others, strict=True)]
        return getattr(tree, "_make", type(tree))(parts)
    return function(tree, *others)


def _leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    _mapped(found.append, tree)
    return found


def _rebuilt(leaves: Any, form: Any) -> Any:
    rest = iter(leaves)
    return _mapped(lambda _: next(rest), form)


def _try_trees(trees: Any) -> None:
    trees.tree_leaves(trees.tree_unflatten(*trees.tree_flatten([0])))
    trees.tree_map(abs, trees.tree_map_only(int, abs, [0]))


_PLAIN_TREES = SimpleNamespace(
    tree_leaves=_leaves,
    tree_flatten=lambda tree: (_leaves(tree), tree),
    tree_unflatten=_rebuilt,
    tree_map=_mapped,
    tree_map_only=lambda kind, f, tree: _mapped(lambda x: f(x) if isinstance(x, kind) else x, tree),
)
pytree = _private("torch.utils._pytree", _try_trees, _PLAIN_TREES)
version_of = _private("torch:Tensor._version.__get__", _on_a_tensor, lambda _: object())
"""Equal only for as long as the tensor is not written to."""
is_batched = _private("torch._C:_functorch.is_legacy_batchedtensor", _on_a_tensor, lambda _: True)
dispatch_mode = _private(
    "torch.utils._python_dispatch:_get_current_dispatch_mode", operator.call, lambda: None
)
under_functorch = _private("torch._C:_are_functorch_transforms_active", operator.call, lambda: True)
GLOBAL_HOOKS = [
    _private(f"torch.nn.modules.module:_global_{kind}_hooks", len, instead=True)
    for kind in ("forward", "forward_pre", "backward", "backward_pre")
]


# What the choice of a kernel goes by

dual_level = _private(functools.partial(getattr, forward_ad, "_current_level"), operator.call)
saving_hooks = _private("torch._C:_autograd._top_saved_tensors_default_hooks", lambda f: f(False))
gradient_hooks = _private(
    operator.attrgetter("_backward_hooks", "_post_accumulate_grad_hooks"), _on_a_tensor
)


# What a trace needs


@contextmanager
def _uncached_weights() -> Iterator[None]:
    caching, parametrize._cache_enabled = parametrize._cache_enabled, 0
    try:
        yield
    finally:
        parametrize._cache_enabled = caching


def mark_parameter(view: Any, is_parameter: bool) -> None:
    view._is_param = is_parameter  # isinstance goes by this mark


def script_attributes(module: Any) -> tuple[Any, set[str]]:
    """The module that holds a TorchScript module's attributes, and their names."""
    script = vars(module).get("_actual_script_module", module)
    return script, set(script._concrete_type.get_attributes()) - {"_is_full_backward_hook"}


_ADD = torch.ops.aten.add.Tensor
_TorchDispatchMode = _private("torch.utils._python_dispatch:TorchDispatchMode", operator.call)
no_dispatch = _private("torch._C:_DisableTorchDispatch", _entered)
no_torch_function = _private("torch._C:DisableTorchFunction", _entered)
no_functorch = _private("torch._C:_DisableFuncTorch", _entered)
uncached_weights = _private(_uncached_weights, _entered)
assert_async = _private("torch:_assert_async", lambda check: check(_one(), "a trial"))
is_zero_tensor = _private("torch:Tensor._is_zerotensor", _on_a_tensor)
arguments_of = _private(operator.attrgetter("_schema.arguments"), lambda read: read(_ADD))
can_decompose = _private("torch._ops:OpOverload._can_decompose", lambda can: can(_ADD))
decompositions = _private("torch._decomp:decomposition_table.get", lambda get: get(_ADD))
core_decompositions = _private("torch._decomp:_core_aten_decompositions_post_autograd")
function_modes = _private("torch.overrides:_get_current_function_mode_stack", operator.call)
HigherOrderOperator = _private("torch._ops:HigherOrderOperator")
OPERATORS = _private("torch._ops:OperatorBase"), _private("torch._ops:OpOverloadPacket")
weight_norm, is_all_true = _private("torch:_weight_norm"), _private("torch:_is_all_true")


class DispatchMode(_TorchDispatchMode):  # type: ignore[misc, valid-type]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the default imports torch._dynamo, which takes seconds


def keep_cond_uncompiled(under: type) -> None:
    """torch.cond compiles itself first, which under a dispatch mode breaks every later use.

    From now on it does not while a function mode of the class `under` is in force. Where that
    cannot be arranged, as in PyTorch 2.11, a step that calls it is refused before it compiles.
    """
    with suppress(ImportError, AttributeError):
        home = pkgutil.resolve_name("torch._higher_order_ops.utils")
        usual = home._hop_compile_and_call

        def call(function: Callable[..., Any], args: Any, kwargs: Any = None) -> Any:
            if not _faults and any(isinstance(mode, under) for mode in function_modes()):
                return function(*args, **(kwargs or {}))
            return usual(function, args, kwargs)

        home._hop_compile_and_call = call

"""PyTorch's module hooks, which only an eager loop calls."""

from typing import Any

import torch

from rspn.engine.internals import GLOBAL_HOOKS

HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_DERIVING = ("torch.nn.utils.prune", "torch.nn.utils.weight_norm")


def has_hooks(module: torch.nn.Module, or_global: bool = True) -> bool:
    """Whether a call of `module` would run a hook, its own or a global one."""
    return (or_global and any(GLOBAL_HOOKS)) or bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
    )


def only_derive_weights(module: torch.nn.Module) -> bool:
    """Whether its hooks are all PyTorch's own for pruning or weight norm, which can be traced."""
    own = [hook for name in HOOKS for hook in getattr(module, name).values()]
    return not any(GLOBAL_HOOKS) and all(type(hook).__module__ in _DERIVING for hook in own)


def derived_weights(module: torch.nn.Module) -> set[str]:
    """The attributes that those hooks set anew before each call, which are therefore not state."""
    hooks: list[Any] = [
        h for h in module._forward_pre_hooks.values() if type(h).__module__ in _DERIVING
    ]
    return {getattr(hook, "_tensor_name", None) or hook.name for hook in hooks}


def call_step(node: Any, inputs: Any, state: Any) -> Any:
    """`node.step(inputs, state)`, as a call of the module if there are hooks to run."""
    if not has_hooks(node):
        return node.step(inputs, state)
    vars(node)["forward"] = node.step
    try:
        return node(inputs, state)
    finally:
        vars(node).pop("forward", None)

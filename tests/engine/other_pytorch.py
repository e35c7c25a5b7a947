"""A PyTorch whose private names have changed. As a script, it runs commands on such a one."""

import contextlib
import importlib
import io
import json
import pkgutil
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch

SHORT_CUTS = [
    *(f"torch:_foreach_{name}_" for name in ("copy", "add", "mul")),
    *(f"torch:Tensor.{name}" for name in ("_indices", "_base")),
    "torch._C:_dynamo.guards.TensorGuards",
    "torch.autograd.graph:_engine_run_backward",
]
NEEDED_CALLS = [
    *(f"torch.utils._pytree:tree_{name}" for name in ("leaves", "flatten", "map", "map_only")),
    *(f"torch:Tensor.{name}" for name in ("_version", "_is_zerotensor")),
    *(f"torch._C:{name}" for name in ("_DisableTorchDispatch", "_DisableFuncTorch")),
    "torch._C:DisableTorchFunction",
    "torch._C:_are_functorch_transforms_active",
    "torch._C:_autograd._top_saved_tensors_default_hooks",
    "torch._C:_functorch.is_legacy_batchedtensor",
    "torch.utils._python_dispatch:_get_current_dispatch_mode",
    "torch.utils._python_dispatch:TorchDispatchMode",
    "torch.overrides:_get_current_function_mode_stack",
    "torch._ops:OpOverload._can_decompose",
    "torch:_assert_async",
]
NEEDED = [
    *NEEDED_CALLS,
    *(f"torch._ops:{name}" for name in ("HigherOrderOperator", "OperatorBase")),
    *(f"torch:{name}" for name in ("_weight_norm", "_is_all_true")),
    "torch._decomp:decomposition_table",
    "torch._decomp:_core_aten_decompositions_post_autograd",
    "torch.autograd.forward_ad:_current_level",
    "torch.nn.modules.module:_global_forward_hooks",
    "torch.nn.utils.parametrize:_cache_enabled",
]


class Failing:
    """A function, a method or an attribute of tensors."""

    def __call__(self, *_, **__):
        raise RuntimeError("it has changed")

    def __get__(self, holder, kind=None):
        return self if holder is None else self()


@contextlib.contextmanager
def broken(names, are_missing=True):
    """Only while rspn looks them up, since PyTorch's own code would have changed with them."""
    with pytest.MonkeyPatch.context() as patch:
        for name in names:
            module, _, path = name.partition(":")
            within, _, attribute = path.rpartition(".")
            holder = pkgutil.resolve_name(f"{module}:{within}")
            if are_missing and attribute in vars(holder):
                patch.delattr(holder, attribute)
            else:
                patch.setattr(holder, attribute, Failing())
        yield


def printed_by(commands):
    """Each command's status and stdout."""
    found = []
    for program, *arguments in map(str.split, commands):
        main, status = importlib.import_module(f"{program}.cli").main, 0
        with (
            contextlib.redirect_stdout(io.StringIO()) as printed,
            mock.patch.multiple("databots.colony.foraging", POPULATION=4, WORKBOOKS=1, JUDGED=1),
        ):
            try:
                main(arguments)
            except SystemExit as stop:
                status = stop.code or 0
        found.append([status, printed.getvalue()])
    return found


if __name__ == "__main__":
    torch.set_num_threads(1)
    request = json.load(sys.stdin)
    with broken(request["names"]):
        importlib.import_module("rspn.engine.internals").backward_engine()
    Path("printed.json").write_text(json.dumps(printed_by(request["commands"])))

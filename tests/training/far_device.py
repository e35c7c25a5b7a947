"""A second device, on PyTorch's Python backend. It computes on the CPU, but acts as a GPU does:
it refuses to mix its tensors with the CPU's, or to give them to NumPy.

Setting it up cannot be undone, so do that in a process of its own.
"""

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

aten = torch.ops.aten
_CROSSING = (
    aten.copy_.default,
    aten._to_copy.default,
    aten._has_compatible_shallow_copy_type.default,
)
_INDEXING = (
    aten.index.Tensor,
    aten.index_put_.default,
    aten.index_put.default,
    aten._index_put_impl_.default,
)
_kept = []


class Far(torch.Tensor):
    operations = 0
    has_float64 = True
    """Without it, the device is like Apple's MPS."""
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, near):
        if near.dtype == torch.float64 and not cls.has_float64:
            raise TypeError("The device does not support float64.")
        layout = {"strides": near.stride(), "storage_offset": near.storage_offset()}
        far = cls._make_wrapper_subclass(
            cls, near.shape, **layout, dtype=near.dtype, device="yonder:0"
        )
        far.near = near
        return far

    def __repr__(self):
        return f"Far({self.near})"

    def tolist(self):
        return self.near.tolist()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        cls.operations += 1
        kwargs = kwargs or {}
        checked = (args[0], args[2:]) if func in _INDEXING else (args, kwargs)
        strays = [
            t
            for t in tree_leaves(checked)
            if type(t) in (torch.Tensor, torch.nn.Parameter) and t.ndim
        ]
        if strays and func not in _CROSSING:
            raise RuntimeError(f"Expected all tensors to be on the same device, in {func}")
        near_args, near_kwargs = tree_map_only(Far, lambda far: far.near, (args, kwargs))
        if "device" in kwargs:
            near_kwargs["device"] = "cpu"
        result = func(*near_args, **near_kwargs)
        if str(kwargs.get("device")) == "cpu" or (
            func is aten.copy_.default and type(args[0]) is not Far
        ):
            return result
        return return_and_correct_aliasing(
            func, args, kwargs, tree_map_only(torch.Tensor, Far, result)
        )


def set_up():
    _setup_privateuseone_for_python_backend("yonder")
    _kept.append(library := torch.library.Library("aten", "IMPL"))

    def empty(size, **options):
        return Far(torch.empty(size, dtype=options.get("dtype")))

    def empty_strided(size, stride, **options):
        return Far(torch.empty_strided(size, stride, dtype=options.get("dtype")))

    def arange(*numbers, dtype=None, **options):
        return Far(torch.arange(*numbers, dtype=dtype))

    def copy_from(source, target, non_blocking=False):
        getattr(target, "near", target).copy_(getattr(source, "near", source))
        return target

    library.impl("empty.memory_format", empty, "PrivateUse1")
    library.impl("empty_strided", empty_strided, "PrivateUse1")
    library.impl("_copy_from", copy_from, "PrivateUse1")
    for overload in ("", ".start", ".start_step"):
        library.impl(f"arange{overload}", arange, "PrivateUse1")
    return torch.device("yonder", 0)

"""Giving some cases of a batch the random numbers that they would get within all of it."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from rspn.engine.internals import dispatch_mode
from rspn.engine.noise import first_sample


class WholeDraws(TorchFunctionMode):
    """Inside this, a draw for `rows` is made for all `cases`, and then cut down."""

    def __init__(self, rows: slice, cases: int) -> None:
        super().__init__()
        self.rows, self.cases = rows, cases

    def __enter__(self) -> "WholeDraws":
        self._token = first_sample.set(self.rows.start)  # for the draws of kernels
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        first_sample.reset(self._token)
        super().__exit__(*error)

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if dispatch_mode():  # a step is being traced
            return func(*args, **kwargs)
        if args and func in (torch.rand, torch.randn) and not kwargs.get("generator"):
            shape = args if isinstance(args[0], int) else args[0]
            return self._drawn(shape, lambda whole: func(whole, **kwargs))
        if args and func in (torch.rand_like, torch.randn_like):
            like = args[0]
            return self._drawn(like.shape, lambda whole: func(like.new_empty(whole), **kwargs))
        if func is functional.dropout:
            x = args[0]
            return x * self._drawn(x.shape, lambda whole: func(x.new_ones(whole), **kwargs))
        return func(*args, **kwargs)

    def _drawn(self, shape: Any, draw: Any) -> Tensor:
        """The first axis is cases, or cases × time."""
        start, stop = self.rows.start, self.rows.stop
        each, rest = divmod(shape[0], stop - start) if shape else (0, 1)
        if rest:
            return draw(shape)
        return draw((each * self.cases, *shape[1:]))[each * start : each * stop]

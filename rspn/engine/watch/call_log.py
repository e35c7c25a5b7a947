"""What a step asks of PyTorch, to tell whether two runs of it compute the same thing."""

import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

from rspn.engine.internals import pytree

_ZEROS = (torch.zeros, torch.zeros_like, torch.Tensor.new_zeros)


class _Tensor(NamedTuple):
    origin: Any


class CallLog(TorchFunctionMode):
    """Each call that gives a tensor, with its Python arguments and where its tensors came from.

    `named` labels the tensors that differ from run to run. All zeros count as one tensor.
    """

    def __init__(self, named: Mapping[Any, Any], zeros: Any = ()) -> None:
        super().__init__()
        self._entries: list[Any] = []
        self._held = [*named.values(), *zeros]  # so that no id is used twice
        self._labels = {id(tensor): _Tensor(name) for name, tensor in named.items()}
        self._labels |= {id(tensor): _Tensor("zeros") for tensor in zeros}
        self._unknown: dict[_Tensor, weakref.ref] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        made = [t for t in pytree.tree_leaves(result) if isinstance(t, torch.Tensor)]
        if func not in _ZEROS and (made or func is torch.Tensor.__setitem__):
            self.note((getattr(func, "__self__", func), args, kwargs))
        for index, tensor in enumerate(made):
            origin = "zeros" if func in _ZEROS else (len(self._entries), index)
            self._labels[id(tensor)] = _Tensor(origin)
        self._held += made
        return result

    def note(self, tree: Any) -> None:
        for leaf in pytree.tree_leaves(tree):
            if isinstance(leaf, torch.Tensor):
                if id(leaf) not in self._labels:
                    self._held.append(leaf)
                    label = self._labels[id(leaf)] = _Tensor(("outside", id(leaf)))
                    self._unknown[label] = weakref.ref(leaf)
                self._entries.append(self._labels[id(leaf)])
            elif isinstance(leaf, slice):
                self._entries += [leaf.start, leaf.stop, leaf.step]
            elif isinstance(leaf, torch.Size):
                self._entries += leaf
            else:
                self._entries.append(leaf.tolist() if hasattr(leaf, "tolist") else leaf)

    def matches(self, other: "CallLog", batches: tuple[int, int] = (1, 1)) -> bool:
        """Whether the calls are the same, but for sizes in the ratio of the two `batches`."""
        ours, theirs = self._settled(), other._settled()
        return len(ours) == len(theirs) and all(
            a is b or a == b or (type(a) is type(b) is int and a * batches[1] == b * batches[0])
            for a, b in zip(ours, theirs, strict=True)
        )

    def _settled(self) -> list[Any]:
        """An outside tensor that did not outlive the run was made in it, as from NumPy."""
        self._held.clear()
        gone = {label for label, tensor in self._unknown.items() if tensor() is None}
        return [_Tensor("made") if type(e) is _Tensor and e in gone else e for e in self._entries]

"""Tensors nested in tuples, lists, dicts and records."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from rspn.engine.watch.kinds import is_transparent, is_value
from rspn.engine.watch.paths import Fixed

Form = Any
"""A tree without its tensors: `Tensor` for one of those, or (kind, keys or value, parts)."""


def flatten(tree: Any) -> tuple[list[Tensor], Form]:
    leaves: list[Tensor] = []
    return leaves, _form_of(tree, leaves)


def build(form: Form, leaves: Iterable[Any]) -> Any:
    return _built(form, iter(leaves))


def mapped(function: Callable[[Tensor], Any], tree: Any) -> Any:
    leaves, form = flatten(tree)
    return build(form, map(function, leaves))


def joined(trees: Sequence[Any], axis: int) -> Any:
    """Trees of one form, with their tensors end to end."""
    leaves, forms = zip(*map(flatten, trees), strict=True)
    return build(forms[0], [torch.cat(parts, axis) for parts in zip(*leaves, strict=True)])


def signature(tree: Any) -> tuple[Form, list[Any]]:
    """All of a tree but its numbers."""
    leaves, form = flatten(tree)
    return form, [(leaf.shape, leaf.dtype) for leaf in leaves]


def foreign_objects(form: Form) -> list[Any]:
    """What the tree holds besides tensors and plain values."""
    if form is Tensor:
        return []
    kind, held, parts = form
    return [held.value] if kind is Fixed else [o for p in parts or () for o in foreign_objects(p)]


def classes(form: Form) -> list[type]:
    return (
        [] if form is Tensor else [form[0], *(c for part in form[2] or () for c in classes(part))]
    )


def _is_record(item: Any) -> bool:
    """A plain object that holds tensors, as a distribution does."""
    kind = type(item)
    is_plain = is_transparent(kind) and not callable(item) and not getattr(kind, "__slots__", ())
    return is_plain and any(map(torch.is_tensor, getattr(item, "__dict__", {}).values()))


def _form_of(tree: Any, leaves: list[Tensor]) -> Form:
    if isinstance(tree, Tensor):
        leaves.append(tree)
        return Tensor
    kind = type(tree)
    if kind in (tuple, list) or (isinstance(tree, tuple) and hasattr(tree, "_make")):
        return kind, None, [_form_of(part, leaves) for part in tree]
    if isinstance(tree, dict):
        parts = tree
    elif is_value(tree):
        return kind, tree, None
    elif dataclasses.is_dataclass(kind):
        parts = {field.name: getattr(tree, field.name) for field in dataclasses.fields(kind)}
    elif _is_record(tree):
        parts = vars(tree)
    else:
        return Fixed, Fixed(tree), None
    return kind, list(parts), [_form_of(part, leaves) for part in parts.values()]


def _built(form: Form, leaves: Iterator[Any]) -> Any:
    if form is Tensor:
        return next(leaves)
    kind, held, forms = form
    if forms is None:
        return held.value if kind is Fixed else held
    parts = [_built(part, leaves) for part in forms]
    if held is None:
        return getattr(kind, "_make", kind)(parts)
    tree = kind.__new__(kind)
    for key, part in zip(held, parts, strict=True):
        tree.__setitem__(key, part) if isinstance(tree, dict) else object.__setattr__(
            tree, key, part
        )
    return tree

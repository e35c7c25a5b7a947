"""Rules that rewrite PyTorch's ATen operations as Program primitives."""

from rspn.engine.lowering import (
    arithmetic,
    indexing,
    labels,
    linalg,
    norms,
    ordering,
    products,
    reductions,
    special,
    windows,
)
from rspn.engine.lowering.terms import RULES, Term, Writer

__all__ = [
    "RULES",
    "Term",
    "Writer",
    "arithmetic",
    "indexing",
    "labels",
    "linalg",
    "norms",
    "ordering",
    "products",
    "reductions",
    "special",
    "windows",
]

"""A circuit that runs another, and takes some tensors of its own as well."""

import copy
from collections.abc import Collection
from typing import Any, Self

from rspn.engine.circuit import Circuit, Named
from rspn.engine.settings import Setting
from rspn.engine.watch import Survey
from rspn.engine.weights import weight_slots


class Variant(Circuit):
    def __init__(
        self, inner: Circuit, inputs: Collection[str], weights: Named, per_sample: Collection[str]
    ) -> None:
        vars(self).update(vars(inner))
        self.inputs = [*inner.inputs, *inputs]
        self.per_sample = [*inner.per_sample, *per_sample]
        self.inner = copy.copy(inner)
        self.outside = self.inner.outside = inner.outside | weights

    def private_copy(self) -> Self:
        private = copy.copy(self)
        private.inner = self.inner.private_copy()
        private.nodes, private.outside = private.inner.nodes, private.inner.outside
        return private

    def survey(self, strict: bool) -> Survey:
        return self.inner.survey(strict)

    def setting(self, of_inner: Setting, key: Any) -> Setting:
        """It freezes the same values as the inner circuit, and has kernels of its own."""
        return Setting(of_inner.watch, weight_slots(self), of_inner.made.setdefault(key, {}))

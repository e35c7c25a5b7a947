"""From one type of signal to another."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from rspn.errors import WiringError
from rspn.graph import Bits, Integer, Signal, Symbol, Text, Vector, register
from rspn.nodes.appliance import Appliance
from rspn.nodes.arguments import one_of, optional_size
from rspn.nodes.one_hot import one_hot


@register("cast")
class Cast(Appliance):
    """The input as an `integer`, a `symbol`, a `vector` or `text`.

        integer: from a symbol's number, one real number rounded (halves upward), or digits
        symbol: from a vector's first largest place, an integer below `count`, or a text in `labels`
        vector: a symbol one-hot, an integer as one real number, or a text read as one
        text: an integer's digits, or a symbol's entry in `labels`

    No gradient passes. A cast between numbers that cannot fail is plain tensor code, so it fuses.

    Args:
        to: `integer`, `symbol`, `vector` or `text`.
        count: How many symbols there are, for a cast from an integer.
        labels: The text of each symbol.
        otherwise: What an input with no answer gives. With None, that is an error.
    """

    def __init__(
        self,
        to: str,
        count: int | None = None,
        labels: Sequence[str] | None = None,
        otherwise: Any = None,
    ) -> None:
        self.target = one_of("to", to, ["integer", "symbol", "vector", "text"])
        self.labels, self.otherwise = None if labels is None else list(labels), otherwise
        if labels is not None and len({x for x in labels if isinstance(x, str)}) != len(labels):
            raise WiringError(f"labels should be different texts, got {labels!r}.")
        count = len(labels) if labels else optional_size("count", count)
        known = {"integer": Integer(), "text": Text(), "symbol": count and Symbol(count)}
        super().__init__(known.get(to))  # type: ignore[arg-type]

    def setup(self, x: Vector | Integer | Text) -> None:
        self.source: Signal = x
        if self.target == "vector":
            self.output = Bits(x.count) if isinstance(x, Symbol) else Vector(1)
        elif self.target == "symbol" and isinstance(x, Vector):
            self.output = self.output or Symbol(x.size)
        if isinstance(x, Vector) and self.output not in (Symbol(x.size), x.size == 1 and Integer()):
            raise ValueError("a vector casts to a symbol of its size, and one number to an integer")
        if self.target == "symbol" and not (self.labels if isinstance(x, Text) else self.output):
            raise ValueError("a symbol needs labels if cast from text, and a count from an integer")
        if self.target == "text" and self.labels and x != Symbol(len(self.labels)):
            raise ValueError(f"{len(self.labels)} labels need a Symbol({len(self.labels)})")

    @property
    def formula(self) -> str | None:  # type: ignore[override]
        return '{x}&""' if self.target == "text" and not self.labels else None

    def step(self, x: Any, state: None) -> tuple[Any, None]:
        if isinstance(self.source, Vector):
            return x.argmax(1) if self.target == "symbol" else (x[:, 0] + 0.5).floor().long(), None
        if isinstance(self.source, Integer) and self.target in ("integer", "vector"):
            return x if self.target == "integer" else self._as_vector(x), None
        return super().step(x, state)

    def apply_to(self, x: Any) -> Any:
        if self.target == "text":
            return self.labels[x] if self.labels else str(x)
        try:
            if self.target != "symbol":
                return int(x) if self.target == "integer" else float(x)
            return (self.labels if isinstance(x, str) else range(self.output.count)).index(x)  # type: ignore[union-attr]
        except ValueError:
            return self.undefined(self.otherwise, f"cannot read {x!r} as {self.output}")

    def _as_vector(self, x: Tensor) -> Tensor:
        if isinstance(self.source, Symbol):
            return one_hot(x, self.source.count, self._anchor.dtype)
        return x[:, None].to(self._anchor.dtype)

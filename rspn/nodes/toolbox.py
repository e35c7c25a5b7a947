"""Ready-made appliances for integers, text and images."""

import operator
import re
from typing import Any

from torch import Tensor
from torch.nn import functional

from rspn.errors import WiringError
from rspn.graph import Bits, Grid, Integer, Node, Text, positive, register
from rspn.nodes.appliance import Appliance
from rspn.nodes.arguments import not_negative, numbers, one_of

_OPERATIONS: dict[str, tuple[Any, str]] = {
    "add": (operator.add, "{a}+{b}"),
    "subtract": (operator.sub, "{a}-{b}"),
    "multiply": (operator.mul, "{a}*{b}"),
    "divide": (operator.floordiv, "INT({a}/{b})"),
    "modulo": (operator.mod, "MOD({a},{b})"),
    "min": (min, "MIN({a},{b})"),
    "max": (max, "MAX({a},{b})"),
}
_KERNELS = {
    "blur": [[a * b / 16 for a in (1, 2, 1)] for b in (1, 2, 1)],
    "sharpen": [[0, -1, 0], [-1, 5, -1], [0, -1, 0]],
    "edges": [[0, -1, 0], [-1, 4, -1], [0, -1, 0]],
}


@register("arithmetic")
class Arithmetic(Appliance):
    """y = operation(a, b) on exact integers. `divide` rounds down, and `modulo` has b's sign.

    A result beyond 64 bits is an error.

    Args:
        operation: `add`, `subtract`, `multiply`, `divide`, `modulo`, `min` or `max`.
        otherwise: What dividing by 0 gives. With None, that is an error.
    """

    def __init__(self, operation: str, otherwise: int | None = None) -> None:
        super().__init__(Integer())
        self.operation, self.otherwise = one_of("operation", operation, _OPERATIONS), otherwise

    def setup(self, a: Integer, b: Integer) -> None:
        pass

    @property
    def formula(self) -> str:  # type: ignore[override]
        plain = _OPERATIONS[self.operation][1]
        if self.otherwise is None or self.operation not in ("divide", "modulo"):
            return plain
        return f"IF({{b}}=0,{int(self.otherwise)},{plain})"

    def apply_to(self, a: int, b: int) -> int:
        try:
            return _OPERATIONS[self.operation][0](a, b)
        except ZeroDivisionError:
            return self.undefined(self.otherwise, f"cannot divide {a} by 0")


class _OnText(Appliance):
    def setup(self, text: Text) -> None:
        pass


@register("prefix")
class Prefix(_OnText):
    """The first characters of a text, or all of a shorter one.

    Args:
        length: How many.
    """

    def __init__(self, length: int) -> None:
        super().__init__(Text())
        self.length = positive("length", length)

    @property
    def formula(self) -> str:  # type: ignore[override]
        return f"LEFT({{text}},{int(self.length)})"

    def apply_to(self, text: str) -> str:
        return text[: self.length]


@register("suffix")
class Suffix(Prefix):
    """The last `length` characters of a text, or all of a shorter one."""

    @property
    def formula(self) -> str:  # type: ignore[override]
        return f"RIGHT({{text}},{int(self.length)})"

    def apply_to(self, text: str) -> str:
        return text[-self.length :]


@register("stem")
class Stem(_OnText):
    """Each word of a text in lower case and cut to its stem, by the Snowball stemmer.

    Args:
        language: One that Snowball has, in lower case.
    """

    def __init__(self, language: str = "english") -> None:
        super().__init__(Text())
        self.language = one_of("language", language, _stemmers().algorithms())

    def apply_to(self, text: str) -> str:
        stem = _stemmers().stemmer(self.language).stemWord
        return re.sub(r"\w+(?:'\w+)?", lambda word: stem(word[0]), text.lower())


def _stemmers() -> Any:
    import snowballstemmer  # thirty languages, which every other network would wait for

    return snowballstemmer


@register("match")
class Match(_OnText):
    """1 if the regular expression is found anywhere in a text, and else 0.

    Args:
        pattern: A regular expression, as Python's `re` reads it.
        group: Give this part of the first match instead, as text, or empty text. 0 is all of it.
    """

    def __init__(self, pattern: str, group: int | None = None) -> None:
        super().__init__(Bits(1) if group is None else Text())
        try:
            groups = re.compile(pattern).groups
        except re.error as error:
            raise WiringError(f"{pattern!r} is not a regular expression: {error}.") from error
        if group is not None and not_negative("group", group) > groups:
            raise WiringError(f"{pattern!r} has no group {group}.")
        self.pattern, self.group = pattern, group

    def apply_to(self, text: str) -> Any:
        found = re.search(self.pattern, text)
        return bool(found) if self.group is None else (found and found[self.group]) or ""


@register("image_filter")
class ImageFilter(Node):
    """y[c, p] = Σ_k K[k] x[c, p + k − centre] on [batch, channels, rows, columns], edges repeated.

    No gradient passes.

    Args:
        kernel: K: `blur`, `sharpen`, `edges`, or a square of numbers of odd side.
    """

    differentiable = False
    kernel: Tensor

    def __init__(self, kernel: Any = "blur") -> None:
        super().__init__()
        named = isinstance(kernel, str)
        square = numbers(
            "kernel", _KERNELS[one_of("kernel", kernel, _KERNELS)] if named else kernel
        )
        if square.ndim != 2 or square.shape[0] != square.shape[1] or len(square) % 2 == 0:
            raise WiringError(f"kernel should be a square of odd side, got {list(square.shape)}.")
        self.register_buffer("kernel", square)

    def setup(self, image: Grid) -> None:
        if len(image.shape) != 3:
            raise ValueError("expected Grid(channels, rows, columns)")
        self.output = image

    def step(self, image: Tensor, state: None) -> tuple[Tensor, None]:
        planes = image.detach().flatten(0, 1)[:, None]
        padded = functional.pad(planes, [len(self.kernel) // 2] * 4, "replicate")
        return functional.conv2d(padded, self.kernel[None, None]).reshape(image.shape), None

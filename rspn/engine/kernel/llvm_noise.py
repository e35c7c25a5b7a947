"""The routine that fills a step's noise, as LLVM instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from rspn.engine import noise
from rspn.engine.kernel.llvm_blocks import INDEX, INT32
from rspn.engine.kernel.llvm_math import Arithmetic
from rspn.engine.kernel.llvm_routines import Memory


def _operator(instruction: str) -> Callable[["Words", Any], "Words"]:
    def build(self: "Words", other: Any) -> "Words":
        kind = self.vector.type
        right = other.vector if isinstance(other, Words) else kind([other] * kind.count)
        return Words(self.builder, getattr(self.builder, instruction)(self.vector, right))

    return build


class Words:
    """A vector of unsigned 32-bit words, with the operators that the hash is written in."""

    def __init__(self, builder: ir.IRBuilder, vector: ir.Value) -> None:
        self.builder, self.vector = builder, vector

    __add__, __mul__, __xor__, __rshift__ = map(_operator, ("add", "mul", "xor", "lshr"))


def draw(
    memory: Memory,
    target: Any,
    key: Any,
    sample: Any,
    count: Any,
    time: Any,
    first: Any,
    size: Any,
    *,
    lanes: int,
) -> None:
    """It writes whole vectors, for which every buffer has room."""
    builder, width = memory.builder, max(lanes, memory.width)
    math = Arithmetic(builder, ir.VectorType(memory.scalar, width))
    kind = ir.VectorType(INT32, width)

    def copies(number: ir.Value) -> Words:
        one = builder.insert_element(kind(None), builder.trunc(number, INT32), INT32(0))
        return Words(builder, builder.shuffle_vector(one, one, math.mask([0] * width)))

    lane, last = kind([n % lanes for n in range(width)]), (copies(count) + -1).vector
    own = Words(builder, builder.select(builder.icmp_signed("<", lane, last), lane, last))
    words = [copies(builder.fptosi(builder.load(memory.at(key, n)), INDEX)) for n in range(2)]
    stream = noise.stream_of(words, copies(sample) + own, copies(time))
    ahead = copies(first) + Words(builder, kind([n // lanes for n in range(width)]))
    with memory.loop(0, size, width // lanes) as index:
        bits = builder.sitofp(noise.bits_of(stream, ahead + copies(index)).vector, math.kind)
        numbers = math.mul(math.add(bits, 0.5), 2.0**-noise.BITS)
        memory.store(memory.at(target, (index, lanes)), numbers)

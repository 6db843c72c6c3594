"""Vectors of 16-bit integers, of which one instruction takes twice as many as of floats.

Callers must keep sums from overflowing. The rules of `vector` for arrays and indices apply, and
arithmetic takes an integer as its second operand wherever it takes a vector.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from dpm.kernels.simd.vector import Memory, shuffle

SHORTS = 16
"""A vector has this many lanes."""
WHOLE = 256
"""`scaled` divides by this."""

_SHORT = ir.IntType(16)
_VECTOR, _WIDE = ir.VectorType(_SHORT, SHORTS), ir.VectorType(ir.IntType(32), SHORTS)


class _Shorts(types.Type):
    """The Numba type of a vector."""


@register_model(_Shorts)
class _ShortsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, shorts: _Shorts) -> None:
        super().__init__(manager, shorts, _VECTOR)


_SHORTS = _Shorts("Shorts")


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the vector at `index` of an int16 or uint8 array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = Memory(context, builder, signature.args, values).pointer(SHORTS)
        vector = builder.load(pointer, align=1)
        return vector if vector.type == _VECTOR else builder.zext(vector, _VECTOR)

    return _SHORTS(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector at `index` of an int16 or uint8 array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        memory = Memory(context, builder, signature.args, values)
        narrowed = builder.trunc(values[2], ir.VectorType(memory.element, SHORTS))
        builder.store(narrowed, memory.pointer(SHORTS), align=1)

    return types.void(array, index, vector), emit


def _lanewise(build: Callable) -> Any:
    @intrinsic
    def operation(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first, second = values
            if b != _SHORTS:
                scalar = context.cast(builder, second, b, types.int16)
                one = builder.insert_element(_VECTOR(ir.Undefined), scalar, _SHORT(0))
                second = shuffle(builder, one, one, [0] * SHORTS)
            return build(builder, first, second)

        return _SHORTS(a, b), emit

    return operation


def _call(builder: Any, name: str, result: Any, vector: Any) -> Any:
    kind, name = ir.FunctionType(result, [_VECTOR]), f"llvm.{name}.v{SHORTS}i16"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])


plus, minus, times = map(_lanewise, (ir.IRBuilder.add, ir.IRBuilder.sub, ir.IRBuilder.mul))
differing_bits = _lanewise(ir.IRBuilder.xor)


@_lanewise
def minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed("<", a, b), a, b)


@_lanewise
def distance(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed("<", a, b), builder.sub(b, a), builder.sub(a, b))


@_lanewise
def masked_count(builder: Any, bits: Any, mask: Any) -> Any:
    """Count the bits that are set in both."""
    return _call(builder, "ctpop", _VECTOR, builder.and_(bits, mask))


@_lanewise
def scaled(builder: Any, a: Any, b: Any) -> Any:
    """Return a · b // WHOLE, where neither is negative."""
    product = builder.mul(builder.zext(a, _WIDE), builder.zext(b, _WIDE))
    return builder.trunc(builder.udiv(product, _WIDE([WHOLE] * SHORTS)), _VECTOR)


@intrinsic
def least_lane(_: Any, vector: Any) -> Any:
    return types.int16(vector), lambda _, builder, __, values: _call(
        builder, "vector.reduce.smin", _SHORT, *values
    )

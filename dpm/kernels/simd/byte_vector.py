"""Vector products of bytes, of which one instruction does four times as many as of floats.

A vector holds QUAD channels of each of LANES neighbouring cells. Features are unsigned and weights
are signed. Each cell has two 16-bit sums, and callers must scale the weights so that those cannot
overflow. The rules of `vector` for arrays and indices apply.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from dpm.kernels.simd.vector import LANES, Memory, Vector, shuffle, target_has

QUAD = 4
"""This many channels of a cell, a quad, are stored side by side."""
BAND = 3
"""`add_column` takes this many rows of a filter at once."""

_BYTES = ir.VectorType(ir.IntType(8), LANES * QUAD)
_SHORTS = ir.VectorType(ir.IntType(16), LANES * 2)
_WORDS = ir.VectorType(ir.IntType(32), LANES)


class _Sums(types.Type):
    """The running sums of a tile of LANES by LANES cells."""


@register_model(_Sums)
class _SumsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, sums: _Sums) -> None:
        super().__init__(manager, sums, ir.ArrayType(_SHORTS, LANES))


_SUMS = _Sums("Sums")


def _pair_products(builder: Any, first: Any, second: Any, result: Any, instruction: str) -> Any:
    """Multiply lane by lane, and add neighbouring pairs in lanes twice as wide."""
    if target_has("avx2"):
        kind = ir.FunctionType(result, [first.type, second.type])
        name = f"llvm.x86.avx2.{instruction}"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, name), [first, second]
        )
    # Features stay below 128, so they too may be read as signed.
    wide = ir.VectorType(result.element, first.type.count)
    products = builder.mul(builder.sext(first, wide), builder.sext(second, wide))
    even, odd = (shuffle(builder, products, products, range(at, wide.count, 2)) for at in (0, 1))
    return builder.add(even, odd)


@intrinsic
def no_sums(_: Any) -> Any:
    """Return a tile of sums that are all zero."""
    return _SUMS(), lambda context, *_: context.get_constant_null(_SUMS)


@intrinsic
def add_column(_: Any, cells: Any, corner: Any, weights: Any, first: Any, sums: Any) -> Any:
    """Add to a tile's sums the products of one quad of BAND filter cells, one under the other.

    `corner` is the index of the first feature in `cells`, whose first axis is the rows. `first` is
    the index of the first weight in `weights`, whose last axis but one is the rows.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        features = Memory(context, builder, signature.args, values)
        column = Memory(context, builder, signature.args[2:], values[2:])
        factors = []
        for row in range(BAND):
            quad = builder.load(column.pointer(QUAD, -2, row), align=1)
            factors.append(shuffle(builder, quad, quad, [*range(QUAD)] * LANES))
        totals = cgutils.unpack_tuple(builder, values[4], LANES)
        for row in range(LANES + BAND - 1):
            line = builder.load(features.pointer(_BYTES.count, 0, row), align=1)
            for at in range(max(row - BAND + 1, 0), min(row + 1, LANES)):
                products = _pair_products(builder, line, factors[row - at], _SHORTS, "pmadd.ub.sw")
                totals[at] = builder.add(totals[at], products)
        return cgutils.pack_array(builder, totals)

    return _SUMS(cells, corner, weights, first, sums), emit


@intrinsic
def add_sums(_: Any, sums: Any, totals: Any) -> Any:
    """Add a tile's sums to a tuple of LANES float vectors."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        ones, results = _SHORTS([1] * _SHORTS.count), []
        rows = (cgutils.unpack_tuple(builder, value, LANES) for value in values)
        for pairs, total in zip(*rows, strict=True):
            whole = _pair_products(builder, pairs, ones, _WORDS, "pmadd.wd")
            results.append(builder.fadd(total, builder.sitofp(whole, total.type)))
        return cgutils.pack_array(builder, results)

    return types.UniTuple(Vector(LANES), LANES)(sums, totals), emit

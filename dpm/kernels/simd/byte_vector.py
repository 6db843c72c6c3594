"""Dot products of bytes, of which one instruction does four times as many as of floats.

Features are unsigned and under 128, and weights are signed. A CPU with VNNI or with ARM's dot
products sums them in 32 bits. Any other keeps SHORT_SUMS sums of 16 bits, and callers must scale
the weights so that those cannot overflow. All CPUs then give the same results. The rules of
`vector` for arrays and indices apply.
"""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from dpm.kernels.simd.vector import LANES, Memory, Vector, shuffle, target_has

TILE_ROWS, TILE_COLUMNS = 4, 2
"""The responses of a filter are computed in tiles of this size, which has LANES cells."""
BAND = 3
"""`add_products` takes this many rows of a filter at once."""
SHORT_SUMS = 16
"""Each 16-bit sum takes two neighbouring bytes of every 2 · SHORT_SUMS."""

# Each extension's vector of bytes, and its instruction that adds four products to a 32-bit lane.
_DOT_PRODUCTS = {
    "avx512vnni": (64, "llvm.x86.avx512.vpdpbusd.512"),
    "avxvnni": (32, "llvm.x86.avx512.vpdpbusd.256"),
    "dotprod": (16, "llvm.aarch64.neon.sdot.v4i32.v16i8"),
}
CHUNK, _DOT_PRODUCT = next(
    (choice for name, choice in _DOT_PRODUCTS.items() if target_has(name)), (2 * SHORT_SUMS, "")
)
"""`add_products` takes this many bytes of each row."""

_BYTES = ir.VectorType(ir.IntType(8), CHUNK)
_SHORTS = ir.VectorType(ir.IntType(16), CHUNK // 2)
_WORDS = ir.VectorType(ir.IntType(32), CHUNK // 4)


class _Sums(types.Type):
    """A vector of partial sums for each response of a tile."""


@register_model(_Sums)
class _SumsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, sums: _Sums) -> None:
        super().__init__(manager, sums, ir.ArrayType(_WORDS, LANES))


_SUMS = _Sums("Sums")


def _instruction(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def _opaque(builder: Any, pointer: Any) -> Any:
    """Hide where a pointer came from, or LLVM would advance one more for each row, on the stack."""
    return builder.asm(ir.FunctionType(pointer.type, [pointer.type]), "", "=r,0", [pointer], False)


def _add_neighbours(builder: Any, first: Any, second: Any, count: int) -> Any:
    """Emit the first `count` sums of neighbouring lanes, through `first` and then `second`."""
    even, odd = (shuffle(builder, first, second, range(at, 2 * count, 2)) for at in (0, 1))
    return builder.add(even, odd)


def _pair_products(builder: Any, first: Any, second: Any, result: Any, instruction: str) -> Any:
    """Multiply lane by lane, and add neighbouring pairs in lanes twice as wide."""
    if target_has("avx2"):
        return _instruction(builder, f"llvm.x86.avx2.{instruction}", result, first, second)
    wide = ir.VectorType(result.element, first.type.count)
    products = builder.mul(builder.sext(first, wide), builder.sext(second, wide))
    return _add_neighbours(builder, products, products, result.count)


def _accumulate(builder: Any, total: Any, features: Any, weights: Any) -> Any:
    if not _DOT_PRODUCT:
        pairs = _pair_products(builder, features, weights, _SHORTS, "pmadd.ub.sw")
        return builder.bitcast(builder.add(builder.bitcast(total, _SHORTS), pairs), _WORDS)
    if "x86" in _DOT_PRODUCT:  # Every version of LLVM takes these operands as words.
        features, weights = builder.bitcast(features, _WORDS), builder.bitcast(weights, _WORDS)
    return _instruction(builder, _DOT_PRODUCT, _WORDS, total, features, weights)


@intrinsic
def no_sums(_: Any) -> Any:
    """Return a tile of sums that are all zero."""
    return _SUMS(), lambda context, *_: context.get_constant_null(_SUMS)


@intrinsic
def add_products(
    _: Any, cells: Any, corner: Any, step: Any, weights: Any, at: Any, sums: Any
) -> Any:
    """Add to a tile's sums the products of CHUNK bytes of BAND filter rows.

    `corner` is the index of the first feature in `cells`, which is (rows, bytes), and its columns
    are `step` bytes apart. `at` is the index of the first weight in `weights`, which ends in
    (BAND, CHUNK).
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        features = Memory(context, builder, signature.args, values)
        band = Memory(context, builder, signature.args[3:], values[3:])
        factors = [builder.load(band.pointer(CHUNK, -2, row), align=1) for row in range(BAND)]
        totals = cgutils.unpack_tuple(builder, values[5], LANES)
        pitch = builder.extract_value(features.array.shape, 1)
        for column in range(TILE_COLUMNS):
            features.pointer(CHUNK, 0, TILE_ROWS + BAND - 2)  # This checks the bounds, if asked to.
            first = _opaque(builder, builder.bitcast(features.pointer(CHUNK), cgutils.voidptr_t))
            for row in range(TILE_ROWS + BAND - 1):
                address = builder.gep(first, [builder.mul(pitch, pitch.type(row))])
                line = builder.load(builder.bitcast(address, _BYTES.as_pointer()), align=1)
                for top in range(max(row - BAND + 1, 0), min(row + 1, TILE_ROWS)):
                    lane = top * TILE_COLUMNS + column
                    totals[lane] = _accumulate(builder, totals[lane], line, factors[row - top])
            features.index[1] = builder.add(features.index[1], values[2])
        return cgutils.pack_array(builder, totals)

    return _SUMS(cells, corner, types.intp, weights, at, sums), emit


@intrinsic
def add_sums(_: Any, sums: Any, totals: Any) -> Any:
    """Add what `add_products` has summed to totals of 32 bits, which also start as `no_sums`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        ones, results = _SHORTS([1] * _SHORTS.count), []
        rows = (cgutils.unpack_tuple(builder, value, LANES) for value in values)
        for part, total in zip(*rows, strict=True):
            if not _DOT_PRODUCT:
                pairs = builder.bitcast(part, _SHORTS)
                part = _pair_products(builder, pairs, ones, _WORDS, "pmadd.wd")
            results.append(builder.add(total, part))
        return cgutils.pack_array(builder, results)

    return _SUMS(sums, totals), emit


@intrinsic
def finished(_: Any, totals: Any) -> Any:
    """Return a vector of a tile's dot products, row by row."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, values[0], LANES)
        # The first rounds stay within groups of four lanes, where shuffles are cheapest.
        lanes = _WORDS.count
        picks = [at // 4 * 4 + (0, 2, lanes, lanes + 2)[at % 4] for at in range(lanes)]
        while len(vectors) > 2:
            vectors = [
                builder.add(*(shuffle(builder, a, b, [at + i for at in picks]) for i in (0, 1)))
                for a, b in zip(vectors[::2], vectors[1::2], strict=True)
            ]
        groups = [
            shuffle(
                builder,
                vectors[0],
                vectors[1],
                [start + i % 4 + i // 4 * lanes for i in range(LANES)],
            )
            for start in range(0, lanes, 4)
        ]
        return builder.sitofp(reduce(builder.add, groups), ir.VectorType(ir.FloatType(), LANES))

    return Vector(LANES)(totals), emit

"""Short float32 vectors for kernels. Only the files of this folder emit LLVM code.

LLVM lowers generic vectors to whatever the target has, so the same kernels serve every CPU,
and each lane is rounded the same way whatever the width of the registers.

Arrays must be C-contiguous. An index is a tuple of non-negative integers, and a vector runs
along the last axis from there. Indices are checked only under `NUMBA_BOUNDSCHECK`.
Arguments named `lanes`, `axis` and `count` must be constants. Arithmetic takes a scalar
wherever it takes a vector.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
"""Most kernels work on vectors of this many floats."""
WIDE = 2 * LANES
"""A vector this wide fills a cache line, and gives the CPU two chains of work to overlap."""

_FLOAT = ir.FloatType()
_INT = ir.IntType(32)
_intrinsic: Any = intrinsic(prefer_literal=True)


def target_has(extension: str) -> bool:
    """Say whether the CPU that Numba compiles for, which a user may override, has an extension."""
    features = config.CPU_FEATURES
    if features is None:
        features = codegen.get_host_cpu_features()  # Unlike LLVM's list, it obeys NUMBA_ENABLE_AVX.
    return f"+{extension}" in features.split(",")


class Vector(types.Type):
    """The Numba type of a vector of `lanes` float32 values."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector({lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lanes))


class Memory:
    """An emitter of vector reads and writes in one array, at or near one index."""

    def __init__(self, context: Any, builder: Any, kinds: Sequence, values: Sequence) -> None:
        self.context, self.builder, self.kind = context, builder, kinds[0]
        if self.kind.layout != "C" or len(kinds[1]) != self.kind.ndim:
            raise TypeError("vector access needs a C-contiguous array and a full index")
        # Otherwise the vectors that LLVM spills to the stack straddle cache lines.
        builder.function.attributes.alignstack = 64
        self.array = context.make_array(self.kind)(context, builder, values[0])
        self.element = context.get_data_type(self.kind.dtype)
        self.index = [
            context.cast(builder, value, kind, types.intp)
            for value, kind in zip(cgutils.unpack_tuple(builder, values[1]), kinds[1], strict=True)
        ]

    def pointer(self, lanes: int, axis: int = 0, step: int = 0) -> Any:
        """Return the address of the vector that lies `step` places from the index along `axis`."""
        builder, index = self.builder, list(self.index)
        index[axis] = builder.add(index[axis], index[axis].type(step))
        if self.context.enable_boundscheck:
            last = builder.add(index[-1], index[-1].type(lanes - 1))
            shape = cgutils.unpack_tuple(builder, self.array.shape)
            for at, size in zip([*index, last], [*shape, shape[-1]], strict=True):
                with builder.if_then(builder.icmp_unsigned(">=", at, size), likely=False):
                    self.context.call_conv.return_user_exc(builder, IndexError, ("vector access",))
        first = cgutils.get_item_pointer(self.context, builder, self.kind, self.array, index)
        return builder.bitcast(first, ir.VectorType(self.element, lanes).as_pointer())

    def read(self, lanes: int, axis: int = 0, step: int = 0) -> Any:
        value = self.builder.load(self.pointer(lanes, axis, step), align=1)
        if self.element == _FLOAT:
            return value
        convert = self.builder.sitofp if self.kind.dtype.signed else self.builder.uitofp
        return convert(value, ir.VectorType(_FLOAT, lanes))

    def write(self, value: Any, axis: int = 0, step: int = 0) -> None:
        lanes = value.type.count
        if self.element != _FLOAT:
            whole = self.builder.fptosi(value, ir.VectorType(_INT, lanes))
            value = self.builder.trunc(whole, ir.VectorType(self.element, lanes))
        self.builder.store(value, self.pointer(lanes, axis, step), align=1)


def shuffle(builder: Any, first: Any, second: Any, picks: Sequence[int]) -> Any:
    """Emit a vector of the lanes at `picks`, counted through `first` and then `second`."""
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(picks))(list(picks)))


def _broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    one = builder.insert_element(ir.VectorType(_FLOAT, lanes)(ir.Undefined), scalar, _INT(0))
    return shuffle(builder, one, one, [0] * lanes)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    function = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(kind, [kind] * len(vectors)),
        f"llvm.{name}.v{kind.count}f32",
    )
    return builder.call(function, vectors)


# Memory


@_intrinsic
def ending_in(_: Any, array: Any, sizes: Any) -> Any:
    """Return the same array, telling the compiler that its shape ends in these constant `sizes`.

    Offsets within those axes then become part of the instructions, and need no registers. An array
    of another shape raises a ValueError.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = context.make_array(array)(context, builder, values[0])
        shape = cgutils.unpack_tuple(builder, view.shape)
        for axis, size in enumerate(cgutils.unpack_tuple(builder, values[1]), -len(sizes)):
            with builder.if_then(builder.icmp_signed("!=", shape[axis], size), likely=False):
                context.call_conv.return_user_exc(builder, ValueError, ("unexpected shape",))
            shape[axis] = size
        view.shape = cgutils.pack_array(builder, shape)
        return impl_ret_borrowed(context, builder, array, view._getvalue())

    return array(array, sizes), emit


@_intrinsic
def peek(_: Any, array: Any, index: Any) -> Any:
    """Return `array[index]`, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory = Memory(context, builder, signature.args, values)
        return builder.load(builder.bitcast(memory.pointer(1), memory.element.as_pointer()))

    return array.dtype(array, index), emit


@_intrinsic
def poke(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Set `array[index]`, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        memory = Memory(context, builder, signature.args, values)
        builder.store(values[2], builder.bitcast(memory.pointer(1), memory.element.as_pointer()))

    return types.void(array, index, array.dtype), emit


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch the cache line of `array[index]`. The index may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        memory = Memory(context, builder, signature.args, values)
        address = cgutils.get_item_pointer(context, builder, array, memory.array, memory.index)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # The numbers say that it is for reading, belongs in the second-level cache, and is data.
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *map(_INT, (0, 2, 1))])

    return types.void(array, index), emit


@_intrinsic
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Return the vector at `index`. Integers are converted to floats."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return Memory(context, builder, signature.args, values).read(lanes.literal_value)

    return Vector(lanes.literal_value)(array, index, lanes), emit


@_intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector at `index`. For an integer array it is rounded towards zero."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        Memory(context, builder, signature.args, values).write(values[2])

    return types.void(array, index, vector), emit


@_intrinsic
def load_along(_: Any, array: Any, index: Any, axis: Any, count: Any) -> Any:
    """Return `count` vectors of LANES: the one at `index`, and the next ones along `axis`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory = Memory(context, builder, signature.args, values)
        steps = range(count.literal_value)
        return cgutils.pack_array(
            builder, [memory.read(LANES, axis.literal_value, i) for i in steps]
        )

    return types.UniTuple(Vector(LANES), count.literal_value)(array, index, axis, count), emit


@_intrinsic
def store_along(_: Any, array: Any, index: Any, axis: Any, vectors: Any) -> Any:
    """Write a tuple of vectors of any width to where `load_along` would read them."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        memory = Memory(context, builder, signature.args, values)
        for step, vector in enumerate(cgutils.unpack_tuple(builder, values[3])):
            memory.write(vector, axis.literal_value, step)

    return types.void(array, index, axis, vectors), emit


# Lane-by-lane arithmetic


@_intrinsic
def splat(_: Any, scalar: Any, lanes: Any) -> Any:
    """Return a vector with `scalar` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = context.cast(builder, values[0], scalar, types.float32)
        return _broadcast(builder, value, lanes.literal_value)

    return Vector(lanes.literal_value)(scalar, lanes), emit


def _lanewise(build: Callable, *kinds: Any) -> Any:
    """Return the signature and the emitter of an operation on scalars and vectors of one width."""
    vector = next(kind for kind in kinds if isinstance(kind, Vector))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            value
            if kind == vector
            else _broadcast(
                builder, context.cast(builder, value, kind, types.float32), vector.lanes
            )
            for kind, value in zip(kinds, values, strict=True)
        ]
        return build(builder, *operands)

    return vector(*kinds), emit


def _define_operator(symbol: Callable, instruction: Callable) -> None:
    @type_callable(symbol)
    def type_operands(_: Any) -> Callable:
        return lambda a, b: next((kind for kind in (a, b) if isinstance(kind, Vector)), None)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _lanewise(instruction, *signature.args)[1](context, builder, signature, values)

    for kinds in [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]:
        lower_builtin(symbol, *kinds)(emit)


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.iadd, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


def _choose(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@_intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a·b + c, as one fused operation if the CPU has it."""
    return _lanewise(lambda builder, *operands: _call(builder, "fmuladd", *operands), a, b, c)


@_intrinsic
def if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where a > b, and `otherwise` in the others."""
    return _lanewise(_choose, a, b, then, otherwise)


@_intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, a, b: _choose(builder, b, a, a, b), a, b)


@_intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, a, b: _choose(builder, a, b, a, b), a, b)


@_intrinsic
def absolute(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, a: _call(builder, "fabs", a), a)


@_intrinsic
def square_root(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, a: _call(builder, "sqrt", a), a)


@_intrinsic
def rounded_down(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, a: _call(builder, "floor", a), a)


@_intrinsic
def shifted(_: Any, before: Any, vector: Any) -> Any:
    """Move a vector's values one lane up, and put the last value of `before` in the first lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return shuffle(builder, values[0], values[1], range(vector.lanes - 1, 2 * vector.lanes - 1))

    return vector(before, vector), emit


@_intrinsic
def pick(_: Any, vector: Any, lane: Any) -> Any:
    """Return the value in one lane."""
    return types.float32(vector, lane), lambda _, builder, __, values: builder.extract_element(
        *values
    )


@_intrinsic
def sum_of_lanes(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = (builder.extract_element(values[0], _INT(i)) for i in range(vector.lanes))
        return reduce(builder.fadd, lanes)

    return types.float32(vector), emit


@_intrinsic
def largest_lane(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        best = values[0]
        while (half := best.type.count // 2) > 0:
            a, b = (shuffle(builder, best, best, range(at, at + half)) for at in (0, half))
            best = _choose(builder, a, b, a, b)
        return builder.extract_element(best, _INT(0))

    return types.float32(vector), emit


# Tuples of vectors, which live in registers


@_intrinsic
def zeros(_: Any, count: Any, lanes: Any) -> Any:
    """Return a tuple of `count` zero vectors."""
    kind = types.UniTuple(Vector(lanes.literal_value), count.literal_value)
    return kind(count, lanes), lambda context, *_: context.get_constant_null(kind)


@_intrinsic
def pushed(_: Any, vectors: Any, vector: Any) -> Any:
    """Drop a tuple's first vector and append `vector`. This lets a loop fill a tuple."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.pack_array(
            builder, [*cgutils.unpack_tuple(builder, values[0])[1:], values[1]]
        )

    return vectors(vectors, vector), emit


@_intrinsic
def add_outer_product(_: Any, array: Any, index: Any, axis: Any, vector: Any, sums: Any) -> Any:
    """Return `sums[i] + vector * scalars[i]`, where the scalars run along `axis` from `index`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory, results = Memory(context, builder, signature.args, values), []
        for step, total in enumerate(cgutils.unpack_tuple(builder, values[4])):
            scalar = builder.extract_element(memory.read(1, axis.literal_value, step), _INT(0))
            factor = _broadcast(builder, scalar, vector.lanes)
            results.append(_call(builder, "fmuladd", factor, values[3], total))
        return cgutils.pack_array(builder, results)

    return sums(array, index, axis, vector, sums), emit


@_intrinsic
def best_difference(_: Any, gains: Any, costs: Any) -> Any:
    """Return, lane by lane, the maximum over i of `gains[i] - costs[i]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, value) for value in values), strict=True)
        queue = [builder.fsub(gain, cost) for gain, cost in pairs]
        while len(queue) > 1:
            a, b, *queue = queue
            queue.append(_choose(builder, a, b, a, b))
        return queue[0]

    return gains.dtype(gains, costs), emit


@_intrinsic
def transposed(_: Any, rows: Any) -> Any:
    """Return the transpose of a tuple of LANES vectors of LANES."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, values[0])
        # Each round is one cheap instruction per vector: by single lanes, pairs, then halves.
        for distance, low, high in [
            (1, [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]),
            (2, [0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]),
            (4, [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]),
        ]:
            vectors = [
                shuffle(
                    builder,
                    vectors[i & ~distance],
                    vectors[i | distance],
                    high if i & distance else low,
                )
                for i in range(LANES)
            ]
        return cgutils.pack_array(builder, [vectors[i] for i in (0, 2, 1, 3, 4, 6, 5, 7)])

    return rows(rows), emit


def linear_map(*factors: np.ndarray) -> Any:
    """Make a function that multiplies a tuple of vectors by each of these matrices in turn.

    It compiles to straight-line code, in which zeros cost nothing and ±1 costs no multiplication.
    """

    def combine(builder: Any, row: np.ndarray, vectors: list) -> Any:
        total = None
        for at in sorted(np.flatnonzero(row), key=lambda at: row[at] != 1):
            vector = vectors[at]
            weight = vector.type([float(np.float32(row[at]))] * vector.type.count)
            if total is None:
                total = vector if row[at] == 1 else builder.fmul(weight, vector)
            elif abs(row[at]) == 1:
                total = (builder.fadd if row[at] > 0 else builder.fsub)(total, vector)
            else:
                total = _call(builder, "fmuladd", weight, vector, total)
        return total

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, values[0])
        for matrix in factors:
            vectors = [combine(builder, row, vectors) for row in matrix]
        return cgutils.pack_array(builder, vectors)

    @intrinsic
    def apply(_: Any, vectors: Any) -> Any:
        return types.UniTuple(vectors.dtype, len(factors[-1]))(vectors), emit

    return apply

"""What numba has no words for: raw pointers, and blocks of matrices held in vector registers."""

from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils

ROWS, LANES = 6, 16
"""The block. With AVX2 it fills 12 of the 16 registers; LLVM splits the lanes to fit any processor."""
WIDEST = 2 * LANES if binding.get_host_cpu_features().get("avx512f") else LANES
"""With AVX-512, one block alone has too few sums to keep the multipliers busy."""
FEW_ROWS, NARROW = 4, 8
"""The smallest blocks that keep them busy: FEW_ROWS by the whole width, and NARROW by NARROW."""
TILE = 4

intrinsic: Any = extending.intrinsic  # callers leave out the first parameter, which its types miss
_FLOATS = types.CPointer(types.float32)


@intrinsic
def floats_at(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(_FLOATS))

    return _FLOATS(types.int64), generate


def _pointer(builder: ir.IRBuilder, kind: ir.Type, address: ir.Value, *steps: tuple[Any, Any]) -> ir.Value:
    for stride, index in steps:
        address = builder.add(address, builder.mul(stride, index))
    return builder.inttoptr(address, kind.as_pointer())


def _load(builder: ir.IRBuilder, kind: ir.Type, *place: Any) -> ir.Value:
    return builder.load(_pointer(builder, kind, *place), align=4, typ=kind)


def _store(builder: ir.IRBuilder, value: ir.Value, *place: Any) -> None:
    builder.store(value, _pointer(builder, value.type, *place), align=4)


def _shuffled(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, lanes: list[int]) -> ir.Value:
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


@intrinsic
def transpose_tile(typing: Any, out: Any, out_step: Any, source: Any, source_step: Any) -> Any:
    """TILE rows of TILE entries. Each matrix is its address, and the bytes between its rows."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        out, out_step, source, source_step = arguments
        vector, whole = ir.VectorType(ir.FloatType(), TILE), out.type
        rows = [_load(builder, vector, source, (source_step, whole(i))) for i in range(TILE)]
        for _ in range(2):  # interleaving the two halves twice over transposes 4 by 4
            rows = [
                _shuffled(builder, rows[i], rows[i + 2], lanes)
                for i in range(2)
                for lanes in ([0, 4, 1, 5], [2, 6, 3, 7])
            ]
        for i, row in enumerate(rows):
            _store(builder, row, out, (out_step, whole(i)))
        return context.get_dummy_value()

    return types.void(*[types.int64] * 4), generate


@intrinsic(prefer_literal=True)
def multiply_block(
    typing: Any, out: Any, start: Any, left: Any, right: Any, rows: Any, depth: Any, height: Any, width: Any
) -> Any:
    """out = start + left @ right, for `rows` of at most `height`, and `width` columns. Both are constants.

    Each matrix is a tuple of its address and the bytes between its rows. `left` adds those between columns,
    and `right` those between panels, which have LANES columns.
    """
    lanes = min(width.literal_value, LANES)
    count = width.literal_value // lanes

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        out, start, left, right = (cgutils.unpack_tuple(builder, each) for each in arguments[:4])
        (rows, depth), number = arguments[4:6], ir.FloatType()
        vector, whole = ir.VectorType(number, lanes), rows.type
        add_product = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{lanes}f32"
        )

        def spread(value: ir.Value) -> ir.Value:
            first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            return _shuffled(builder, first, first, [0] * lanes)

        # A short block works its last row out several times.
        last = builder.sub(rows, whole(1))
        lines = [
            builder.select(builder.icmp_signed("<", whole(i), rows), whole(i), last)
            for i in range(height.literal_value)
        ]
        places = [(line, (whole(4 * LANES), whole(panel))) for line in lines for panel in range(count)]
        sums = [
            cgutils.alloca_once_value(builder, _load(builder, vector, start[0], (start[1], line), panel))
            for line, panel in places
        ]
        with cgutils.for_range(builder, depth) as loop:
            columns = [
                _load(builder, vector, right[0], (right[1], loop.index), (right[2], whole(i)))
                for i in range(count)
            ]
            for index, line in enumerate(lines):
                factor = spread(_load(builder, number, left[0], (left[1], line), (left[2], loop.index)))
                for column, total in zip(columns, sums[index * count :], strict=False):
                    builder.store(builder.call(add_product, [factor, column, builder.load(total)]), total)
        for (line, panel), total in zip(places, sums, strict=True):
            _store(builder, builder.load(total), out[0], (out[1], line), panel)
        return context.get_dummy_value()

    return types.void(out, start, left, right, types.int64, types.int64, height, width), generate

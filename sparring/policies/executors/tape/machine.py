"""What numba has no words for: raw pointers, and a block of a matrix product held in vector registers."""

from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils

ROWS, LANES = 6, 16
"""The block. With AVX2 it fills 12 of the 16 registers; LLVM splits the lanes to fit any processor."""
PANELS = 2 if binding.get_host_cpu_features().get("avx512f") else 1
"""Blocks side by side. With AVX-512, one alone has too few sums to keep the multipliers busy."""

intrinsic: Any = extending.intrinsic  # callers leave out the first parameter, which its types miss
_FLOATS = types.CPointer(types.float32)


@intrinsic
def floats_at(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(_FLOATS))

    return _FLOATS(types.int64), generate


@intrinsic(prefer_literal=True)
def multiply_block(
    typing: Any, out: Any, start: Any, left: Any, right: Any, rows: Any, depth: Any, panels: Any
) -> Any:
    """out = start + left @ right, for `rows` of at most ROWS, and a constant number of `panels`.

    Each matrix is a tuple of its address and the bytes between its rows. `left` adds those between columns,
    and `right` those between panels, which have LANES columns.
    """
    count = panels.literal_value

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        out, start, left, right = (cgutils.unpack_tuple(builder, each) for each in arguments[:4])
        (rows, depth), number = arguments[4:6], ir.FloatType()
        vector, whole = ir.VectorType(number, LANES), rows.type
        add_product = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{LANES}f32"
        )

        def pointer(kind: ir.Type, address: ir.Value, *steps: tuple[ir.Value, ir.Value]) -> ir.Value:
            for stride, index in steps:
                address = builder.add(address, builder.mul(stride, index))
            return builder.inttoptr(address, kind.as_pointer())

        def load(kind: ir.Type, *place: Any) -> ir.Value:
            return builder.load(pointer(kind, *place), align=4, typ=kind)

        def spread(value: ir.Value) -> ir.Value:
            first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

        # A short block works its last row out several times.
        last = builder.sub(rows, whole(1))
        lines = [
            builder.select(builder.icmp_signed("<", whole(i), rows), whole(i), last) for i in range(ROWS)
        ]
        places = [(line, (whole(4 * LANES), whole(panel))) for line in lines for panel in range(count)]
        sums = [
            cgutils.alloca_once_value(builder, load(vector, start[0], (start[1], line), panel))
            for line, panel in places
        ]
        with cgutils.for_range(builder, depth) as loop:
            columns = [
                load(vector, right[0], (right[1], loop.index), (right[2], whole(i))) for i in range(count)
            ]
            for index, line in enumerate(lines):
                factor = spread(load(number, left[0], (left[1], line), (left[2], loop.index)))
                for column, total in zip(columns, sums[index * count :], strict=False):
                    builder.store(builder.call(add_product, [factor, column, builder.load(total)]), total)
        for (line, panel), total in zip(places, sums, strict=True):
            builder.store(builder.load(total), pointer(vector, out[0], (out[1], line), panel), align=4)
        return context.get_dummy_value()

    return types.void(out, start, left, right, types.int64, types.int64, panels), generate

"""A CPU matrix product that reads and writes rows where they lie.

BLAS needs gathered copies, and making them costs more than multiplying. Numba cannot keep a
tile of sums in vector registers by itself, so that one loop is spelt out for LLVM.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic

from bench.geometry.dispatch import kernel

# Six rows of two vectors leave registers for the operands on AVX2, AVX-512 and NEON alike.
_ROWS = 6
_FEATURES = (
    config.CPU_FEATURES if config.CPU_FEATURES is not None else codegen.get_host_cpu_features()
)
WIDTH = 32 if "+avx512f" in _FEATURES else 16


@kernel
def add_product(
    c: np.ndarray,
    c_rows: np.ndarray,
    a: np.ndarray,
    a_rows: np.ndarray,
    a_terms: np.ndarray,
    b: np.ndarray,
    b_terms: np.ndarray,
    columns: int,
) -> None:
    """`c[c_rows[i] + j] += Σₜ a[a_rows[i] + a_terms[t]] · b[b_terms[t] + j]` for j < `columns`.

    Matrices are contiguous float32, and the int64 offsets count their elements. `columns` is a
    multiple of `WIDTH`. `c_rows` may repeat.
    """
    for column in range(0, columns, WIDTH):
        for row in range(0, len(c_rows), _ROWS):
            _add_tile(c, c_rows, a, a_rows, a_terms, b, b_terms, row, column)


@intrinsic
def _add_tile(
    typing: Any, c: Any, c_rows: Any, a: Any, a_rows: Any, a_terms: Any, b: Any, b_terms: Any,
    row: Any, column: Any,
) -> Any:  # fmt: skip
    return types.void(c, c_rows, a, a_rows, a_terms, b, b_terms, row, column), _emit_tile


def _emit_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    *arrays, first, column = arguments
    c, c_rows, a, a_rows, a_terms, b, b_terms = (
        context.make_array(kind)(context, builder, array)
        for kind, array in zip(signature.args, arrays, strict=False)
    )
    vector, lane = ir.VectorType(ir.FloatType(), WIDTH), ir.IntType(32)

    def element(array: Any, offset: Any) -> Any:
        return builder.load(builder.gep(array.data, [offset]))

    def vector_at(array: Any, offset: Any) -> Any:
        address = builder.gep(array.data, [builder.add(offset, column)])
        return builder.bitcast(address, vector.as_pointer())

    def spread(scalar: Any) -> Any:
        one = builder.insert_element(vector(None), scalar, lane(0))
        return builder.shuffle_vector(one, one, ir.VectorType(lane, WIDTH)(None))

    rows = [builder.add(first, first.type(r)) for r in range(_ROWS)]
    exists = [builder.icmp_signed("<", row, c_rows.nitems) for row in rows]
    # Rows past the end repeat the first one, and are not stored.
    sources = [
        builder.gep(a.data, [element(a_rows, builder.select(real, row, first))])
        for row, real in zip(rows, exists, strict=True)
    ]
    sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
    with cgutils.for_range(builder, a_terms.nitems) as loop:
        right = builder.load(vector_at(b, element(b_terms, loop.index)), align=4)
        term = element(a_terms, loop.index)
        for source, total in zip(sources, sums, strict=True):
            left = spread(builder.load(builder.gep(source, [term])))
            product = builder.fmul(left, right, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
    for row, real, total in zip(rows, exists, sums, strict=True):
        with builder.if_then(real, likely=True):
            target = vector_at(c, element(c_rows, row))
            builder.store(
                builder.fadd(builder.load(target, align=4), builder.load(total)), target, align=4
            )
